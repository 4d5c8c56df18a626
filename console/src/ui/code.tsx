// Text to copy.
import { Button } from "./layout.tsx";
import { toast } from "./toast.tsx";

// Comments, texts and keywords: the console writes those in capitals.
const TOKENS = /(--[^\n]*|'(?:[^']|'')*'|"[^"]*"|\b[A-Z][A-Z0-9]+\b)/;

function classOf(token: string): string {
  if (token.startsWith("--")) return "comment";
  return token.startsWith("'") ? "string" : token.startsWith('"') ? "" : "keyword";
}

async function copy(text: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(text);
    toast("Copied");
  } catch {
    toast("The browser does not allow copying here. Select the text instead.");
  }
}

export function Code({ text, label, isSql }: { text: string; label: string; isSql?: boolean }) {
  const parts = isSql ? text.split(TOKENS) : [text];
  return (
    <figure class="code" aria-label={label}>
      <pre tabIndex={0}>
        {parts.map((part, i) => (i % 2 ? <span class={classOf(part)}>{part}</span> : part))}
      </pre>
      <Button look="quiet" icon="copy" label={`Copy: ${label}`} onClick={() => copy(text)} />
    </figure>
  );
}
