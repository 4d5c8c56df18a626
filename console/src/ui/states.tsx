// Loading, empty and failed.
import type { ComponentChildren } from "preact";
import { explain, sentence } from "../lib/format.ts";
import type { Loaded } from "../lib/hooks.ts";
import { Icon, type IconName } from "./icon.tsx";
import { Button, type Parent } from "./layout.tsx";

export function Loading() {
  return (
    <div class="loading" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

export function Empty({ icon, title, children }: Parent & { icon: IconName; title: string }) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function Notice({ tone = "warn", children }: Parent & { tone?: "warn" | "bad" }) {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon name="alert" />
      <div>{children}</div>
    </div>
  );
}

export function Explanation({ message }: { message: string }) {
  const { cause, fix, excerpt } = explain(message);
  return (
    <div class="explanation">
      <p>{sentence(cause)}</p>
      {fix && (
        <p>
          <strong>Fix:</strong> {fix}
        </p>
      )}
      {excerpt && <pre>{excerpt}</pre>}
    </div>
  );
}

export function Problem({ error, children }: Parent & { error?: { message: string } }) {
  if (!error) return null;
  return (
    <Notice tone="bad">
      <Explanation message={error.message} />
      {children}
    </Notice>
  );
}

interface WhenProps<T> {
  loaded: Loaded<T>;
  children: (data: T) => ComponentChildren;
}

export function When<T>({ loaded, children }: WhenProps<T>) {
  if (loaded.data !== undefined) return <>{children(loaded.data)}</>;
  if (!loaded.error) return <Loading />;
  return (
    <Problem error={loaded.error}>
      <Button onClick={loaded.reload}>Try again</Button>
    </Problem>
  );
}
