// The server's named objects, and what uses what.
import { type Loaded, useSelect } from "./hooks.ts";

export interface Named {
  kind: "secret" | "connection" | "destination" | "source" | "view";
  name: string;
  type: string | null;
  owner: string;
  create_sql: string;
  connection: string | null; // These two are a destination's.
  namespace: string | null;
}

export interface Dependency {
  kind: string;
  name: string;
  uses_kind: string;
  uses_name: string;
}

const OBJECTS = ["secret", "connection", "destination", "source", "view"]
  .map((kind) => `SELECT '${kind}' AS kind, * FROM frazil.${kind}s`)
  .join(" UNION ALL BY NAME ");

export const useObjects = (): Loaded<Named[]> => useSelect(`${OBJECTS} ORDER BY name`);
export const useDependencies = (): Loaded<Dependency[]> => useSelect("FROM frazil.dependencies");

export const namesOf = (objects: Named[], kind: Named["kind"], type?: string): string[] =>
  objects.filter((o) => o.kind === kind && (!type || o.type === type)).map((o) => o.name);

export const usersOf = (all: Dependency[], kind: string, name: string): Dependency[] =>
  all.filter((each) => each.uses_kind === kind && each.uses_name === name);

export const usedBy = (all: Dependency[], kind: string, name: string): Dependency[] =>
  all.filter((each) => each.kind === kind && each.name === name);

/** Those that nothing else uses. */
export const ownSecretsOf = (all: Dependency[], { kind, name }: Named): string[] =>
  usedBy(all, kind, name)
    .filter(
      (each) => each.uses_kind === "secret" && usersOf(all, "secret", each.uses_name).length === 1,
    )
    .map((each) => each.uses_name);
