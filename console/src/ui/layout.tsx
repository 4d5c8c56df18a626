// The frame of a page, and its plain parts.
import type { ComponentChildren } from "preact";
import { useEffect, useId } from "preact/hooks";
import { Icon, type IconName } from "./icon.tsx";

export interface Parent {
  children?: ComponentChildren;
}

interface PageProps extends Parent {
  title: string;
  back?: [label: string, href: string];
  note?: ComponentChildren;
  actions?: ComponentChildren;
}

export function Page({ title, back, note, actions, children }: PageProps) {
  useEffect(() => {
    document.title = `${title} · Frazil`;
  }, [title]);
  return (
    <>
      <header class="page-head">
        <div>
          {back && (
            <a class="back" href={back[1]}>
              ← {back[0]}
            </a>
          )}
          <h1>{title}</h1>
          {note && <div class="note">{note}</div>}
        </div>
        <div class="actions">{actions}</div>
      </header>
      {children}
    </>
  );
}

interface CardProps extends Parent {
  title?: string;
  actions?: ComponentChildren;
  flush?: boolean; // Its contents reach its edges.
}

export function Card({ title, actions, flush, children }: CardProps) {
  const id = useId();
  return (
    <section class="card" aria-labelledby={title ? id : undefined}>
      {title && (
        <div class="card-head">
          <h2 id={id}>{title}</h2>
          <div class="actions">{actions}</div>
        </div>
      )}
      <div class={flush ? "" : "card-body"}>{children}</div>
    </section>
  );
}

export function Stats({ items }: { items: [label: string, value: ComponentChildren][] }) {
  return (
    <dl class="stats">
      {items.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

interface TabsProps {
  tabs: string[];
  current: string;
  hrefOf: (tab: string) => string;
}

export function Tabs({ tabs, current, hrefOf }: TabsProps) {
  return (
    <nav class="tabs" aria-label="Sections">
      {tabs.map((tab) => (
        <a key={tab} href={hrefOf(tab)} aria-current={tab === current ? "page" : undefined}>
          {tab}
        </a>
      ))}
    </nav>
  );
}

export type Tone = "good" | "warn" | "bad" | "info" | "plain";

export function Badge({ tone, children }: Parent & { tone: Tone }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

interface ButtonProps extends Parent {
  look?: "primary" | "danger" | "quiet";
  icon?: IconName;
  label?: string; // Where its text alone would not say what it does.
  href?: string;
  onClick?: () => void;
  submits?: boolean;
  isBusy?: boolean;
  disabled?: boolean;
}

export function Button(props: ButtonProps) {
  const { look = "", icon, label, href, onClick, submits, isBusy, disabled, children } = props;
  const common = {
    class: `button ${look}`,
    "aria-label": label,
    title: children ? undefined : label,
  };
  const inside = [isBusy ? <span class="spinner" /> : icon && <Icon name={icon} />, children];
  return href ? (
    <a {...common} href={href}>
      {inside}
    </a>
  ) : (
    <button
      {...common}
      type={submits ? "submit" : "button"}
      disabled={disabled}
      aria-busy={isBusy}
      onClick={onClick}
    >
      {inside}
    </button>
  );
}
