// The server's JSON API, which is all that the console talks to.

export interface Column {
  name: string;
  type: string;
  iceberg_type?: string;
}

export interface Result {
  tag: string;
  warnings: string[];
  columns?: Column[];
  rows?: unknown[][];
  truncated?: boolean;
  changed_rows?: number;
}

export class ApiError extends Error {
  readonly code: number;

  constructor(message: string, code: number) {
    super(message);
    this.code = code;
  }
}

const TOKEN = "frazil.token";
const UPLOAD_PART_BYTES = 4 << 20;

type Reviver = (key: string, value: unknown, context?: { source?: string }) => unknown;
const { rawJSON } = JSON as unknown as { rawJSON?: (text: string) => unknown };

/** Keeps the digits of a number that a double would change, such as a snapshot's id. */
const keepDigits: Reviver = (_key, value, context) =>
  typeof value === "number" && rawJSON && context?.source && context.source !== String(value)
    ? rawJSON(context.source)
    : value;

export async function call<T>(
  method: string,
  path: string,
  body?: BodyInit,
  reviver?: Reviver,
): Promise<T> {
  const token = sessionStorage.getItem(TOKEN);
  const headers = { "Frazil-Errors": "inline", ...(token && { Authorization: `Bearer ${token}` }) };
  const reply = await fetch(path, { method, headers, body }).catch(() => {
    throw new ApiError("The server does not answer. Check that it is running.", 0);
  });
  if (!reply.ok)
    throw new ApiError(`The server answers with status ${reply.status}.`, reply.status);
  const json = JSON.parse((await reply.text()) || "{}", reviver);
  if (!json.error || !(json.error.code || json.error_description)) return json;
  throw new ApiError(json.error.message ?? json.error_description, json.error.code ?? 401);
}

interface RunOptions {
  draft?: string;
  max_rows?: number;
  id?: string;
}

/** Results to show: a cell may be raw JSON, which only `textOf` can read. */
export async function run(query: string, options: RunOptions = {}): Promise<Result[]> {
  const body = JSON.stringify({ query, ...options });
  return (await call<{ results: Result[] }>("POST", "v1/sql", body, keepDigits)).results;
}

export async function runOne(query: string, options: RunOptions = {}): Promise<Result> {
  return (await run(query, options)).at(-1) ?? { tag: "", warnings: [] };
}

/** Rows to compute with. Cast ids to text, since numbers become doubles. */
export async function select<Row>(query: string, draft?: string): Promise<Row[]> {
  const body = JSON.stringify({ query, draft, max_rows: 100_000 });
  const { results } = await call<{ results: Result[] }>("POST", "v1/sql", body);
  const { columns = [], rows = [] } = results.at(-1) ?? {};
  return rows.map((row) => Object.fromEntries(columns.map((c, i) => [c.name, row[i]])) as Row);
}

export const cancel = (id: string): Promise<unknown> => call("DELETE", `v1/sql/${id}`);

export const randomId = (): string =>
  Array.from(crypto.getRandomValues(new Uint32Array(2)), (part) => part.toString(36)).join("");

export function textOf(cell: unknown): string {
  return typeof cell === "string" ? cell : JSON.stringify(cell);
}

export async function logIn(role: string, password: string): Promise<void> {
  logOut();
  const form = { grant_type: "client_credentials", client_id: role, client_secret: password };
  const reply = await call<{ access_token: string }>(
    "POST",
    "v1/oauth/tokens",
    new URLSearchParams(form),
  );
  sessionStorage.setItem(TOKEN, reply.access_token);
}

export const logOut = (): void => sessionStorage.removeItem(TOKEN);

/** Gives the file's path on the server. */
export async function upload(file: File, onProgress: (share: number) => void): Promise<string> {
  const name = `console-${randomId()}-${file.name.replace(/[^\w.-]+/g, "_").slice(-150)}`;
  for (let offset = 0; ; offset += UPLOAD_PART_BYTES) {
    const more = offset + UPLOAD_PART_BYTES < file.size;
    const part = file.slice(offset, offset + UPLOAD_PART_BYTES);
    const place = `v1/uploads/${name}?offset=${offset}&more=${more}`;
    const { path } = await call<{ path: string }>("PUT", place, part);
    if (!more) return path;
    onProgress((offset + UPLOAD_PART_BYTES) / file.size);
  }
}

export const removeUpload = (name: string): Promise<unknown> =>
  call("DELETE", `v1/uploads/${name}`);
