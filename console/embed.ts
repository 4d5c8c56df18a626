// Writes the built console as C++, for src/server/http/console_files.h.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { extname, join, relative } from "node:path";
import { gzipSync } from "node:zlib";
import type { Plugin } from "vite";

const CONTENT_TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
  ".md": "text/plain; charset=utf-8",
};

function entryOf(folder: string, file: string): string {
  const type = CONTENT_TYPES[extname(file)];
  if (!type) throw new Error(`${file} has no content type. Add one to embed.ts`);
  const bytes = gzipSync(readFileSync(file), { level: 9 });
  const literal = bytes.toString("hex").replace(/../g, "\\x$&");
  return `{"${relative(folder, file)}", "${type}", {"${literal}", ${bytes.length}}},`;
}

export function embed(): Plugin {
  return {
    name: "embed",
    writeBundle({ dir = "" }) {
      const entries = readdirSync(dir, { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map((entry) => entryOf(dir, join(entry.parentPath, entry.name)))
        .sort();
      const lines = [
        '#include "server/http/console_files.h"',
        "namespace frazil::server::http {",
        `constexpr ConsoleFile kFiles[] = {\n${entries.join("\n")}\n};`,
        "std::span<const ConsoleFile> ConsoleFiles() { return kFiles; }",
        "}\n",
      ];
      writeFileSync(`${dir}.cc`, lines.join("\n"));
    },
  };
}
