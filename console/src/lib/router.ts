// Pages are named after the #, so the server has only one to serve.
import type { TableRef } from "./sql.ts";
import { Store } from "./store.ts";

export interface Route {
  page: string;
  query: Record<string, string>;
}

function current(): Route {
  const [page = "", query = ""] = location.hash.replace(/^#\/?/, "").split("?");
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}

export const route = new Store(current());
addEventListener("hashchange", () => route.set(current()));

export function link(page: string, query: Record<string, string | null | undefined> = {}): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => !!entry[1]);
  return `#/${page}${given.length > 0 ? `?${new URLSearchParams(given)}` : ""}`;
}

export function go(target: string): void {
  location.hash = target;
}

export const flowLink = (name: string): string => link("flow", { name });
export const sqlLink = (text: string): string => link("sql", { text });

export const tableLink = ({ connection, namespace, table_name }: TableRef, tab?: string): string =>
  link("table", { connection, namespace, name: table_name, tab });
