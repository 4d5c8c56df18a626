import { defineConfig } from "vite";
import { embed } from "./embed.ts";

export default defineConfig({
  // Relative, so that a proxy can serve it under any path.
  base: "./",
  plugins: [embed()],
  build: {
    outDir: "../build/console",
    emptyOutDir: true,
    // The content security policy allows nothing inline.
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    license: { fileName: "assets/licenses.md" },
  },
  server: { host: "127.0.0.1", proxy: { "/v1": { target: "http://127.0.0.1:6876" } } },
});
