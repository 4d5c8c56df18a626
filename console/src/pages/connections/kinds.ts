// Each kind of connection: its form, and the statements that the form means.
import * as sql from "../../lib/sql.ts";
import { type Option, option, type Step } from "../../lib/sql.ts";
import { choicesOf, type FieldSpec, type Values } from "../../ui/fields.tsx";

/** Gathers the statements for one form. */
export class Plan {
  readonly steps: Step[] = [];
  readonly name: string;
  readonly values: Values;

  constructor(values: Values) {
    this.name = values.name ?? "";
    this.values = values;
  }

  /** The field as a secret of its own. */
  secret(key: string, value = this.values[key]): string | undefined {
    if (!value) return undefined;
    this.steps.push(sql.createSecret(`${this.name}_${key}`, value));
    return `SECRET ${sql.name(`${this.name}_${key}`)}`;
  }

  connection(to: string, options: Option[], name = this.name): string {
    this.steps.push(sql.create("CONNECTION", name, `TO ${to} ${sql.optionList(options) || "()"}`));
    return sql.name(name);
  }

  aws(name = `${this.name}_aws`): string | undefined {
    const { region, role, key, endpoint } = this.values;
    if (!(region || role || key || endpoint) && name !== this.name) return undefined;
    const options: Option[] = [
      option("REGION", region),
      option("ASSUME ROLE ARN", role),
      option("ACCESS KEY ID", key),
      ["SECRET ACCESS KEY", this.secret("secret_key")],
      option("ENDPOINT", endpoint),
    ];
    return this.connection("AWS", options, name);
  }

  catalog(options: Option[]): void {
    this.connection("ICEBERG CATALOG", [...options, ["AWS CONNECTION", this.aws()]]);
    this.steps.push(createDestination(this.name, this.name, this.values.namespace ?? ""));
  }
}

export function createDestination(name: string, connection: string, namespace: string): Step {
  const catalog = connection && `CATALOG CONNECTION ${sql.name(connection)} `;
  return sql.create(
    "DESTINATION",
    name,
    `TO ICEBERG ${catalog}(NAMESPACE = ${sql.text(namespace)})`,
  );
}

export interface Kind {
  label: string;
  name: string;
  isCatalog?: boolean; // It comes with a destination of the same name.
  hasPolicy?: boolean;
  sections: Record<string, FieldSpec[]>;
  plan: (plan: Plan, values: Values) => void;
}

const url = (placeholder: string): FieldSpec => ({
  key: "url",
  label: "URL",
  required: true,
  placeholder,
  blamedAs: ["uri", "ssl.cabundle"],
});
const USER: FieldSpec = { key: "user", label: "User name" };
const PASSWORD: FieldSpec = {
  key: "password",
  label: "Password",
  type: "password",
  blamedAs: ["password", "credential"],
};
const NAMESPACE: FieldSpec = {
  key: "namespace",
  label: "Namespace",
  required: true,
  initial: "raw",
  hint: "Where flows put their tables. It is created if need be.",
};
const REGION: FieldSpec = {
  key: "region",
  label: "Region",
  placeholder: "us-east-1",
  blamedAs: ["region"],
};
const ACCOUNT: FieldSpec = {
  key: "account",
  label: "Account ID",
  placeholder: "123456789012",
  pattern: "\\d{12}",
};
const ROLE: FieldSpec = {
  key: "role",
  label: "Role ARN",
  placeholder: "arn:aws:iam::123456789012:role/frazil",
  hint: "With no keys, the server's own identity assumes it.",
  blamedAs: ["role-arn"],
};
const KEYS: FieldSpec[] = [
  { key: "key", label: "Access key ID", blamedAs: ["access-key-id", "access-delegation"] },
  {
    key: "secret_key",
    label: "Secret access key",
    type: "password",
    blamedAs: ["secret-access-key"],
  },
  {
    key: "endpoint",
    label: "Endpoint",
    hint: "Only for a look-alike, such as MinIO.",
    blamedAs: ["endpoint"],
  },
];

const isOAuth = ({ login }: Values): boolean => login === "oauth";
const hasUser = ({ login }: Values): boolean => login !== "token";

const rest: Kind = {
  label: "REST catalog",
  name: "lake",
  isCatalog: true,
  sections: {
    Catalog: [
      url("https://lake.example.com/api/catalog"),
      {
        key: "warehouse",
        label: "Warehouse",
        hint: "If the catalog has several.",
        blamedAs: ["warehouse"],
      },
      NAMESPACE,
    ],
    "Login, if it needs one": [
      {
        key: "login",
        label: "Method",
        choices: [
          ["oauth", "OAuth2 client"],
          ["token", "Bearer token"],
          ["basic", "HTTP basic"],
        ],
      },
      {
        key: "token_url",
        label: "Token URL",
        hint: "By default, the catalog's own.",
        when: isOAuth,
        blamedAs: ["oauth2-server-uri"],
      },
      { ...USER, when: hasUser },
      { ...PASSWORD, when: hasUser },
      {
        key: "scope",
        label: "Scope",
        placeholder: "PRINCIPAL_ROLE:ALL",
        when: isOAuth,
        blamedAs: ["scope"],
      },
      {
        key: "token",
        label: "Token",
        type: "password",
        when: (v) => !hasUser(v),
        blamedAs: ["token", "credential"],
      },
    ],
    "S3, if the catalog vends no keys": [...KEYS, REGION],
  },
  plan(plan, v) {
    const client = v.user?.trim() ? `${v.user.trim()}:${v.password}` : v.password;
    const login: Option[] = isOAuth(v)
      ? [["CREDENTIAL", plan.secret("credential", client)]]
      : [option("USERNAME", v.user), ["PASSWORD", plan.secret("password")]];
    plan.catalog([
      option("URL", v.url),
      option("WAREHOUSE", v.warehouse),
      ...login,
      option("AUTH URL", v.token_url),
      option("SCOPE", v.scope),
      ["TOKEN", plan.secret("token")],
    ]);
  },
};

const s3tables: Kind = {
  label: "S3 Tables",
  name: "s3_tables",
  isCatalog: true,
  sections: {
    Catalog: [
      {
        key: "bucket",
        label: "Table bucket ARN",
        required: true,
        placeholder: "arn:aws:s3tables:us-east-1:123456789012:bucket/lake",
        blamedAs: ["warehouse"],
      },
      NAMESPACE,
      { ...url(""), required: false, hint: "By default, the region's." },
    ],
    AWS: [REGION, ROLE, ...KEYS],
  },
  plan: (plan, v) =>
    plan.catalog([
      option("CATALOG TYPE", "S3TABLESREST"),
      option("URL", v.url),
      option("WAREHOUSE", v.bucket),
    ]),
};

const glue: Kind = {
  label: "Glue",
  name: "glue_lake",
  isCatalog: true,
  hasPolicy: true,
  sections: {
    Catalog: [
      { ...ACCOUNT, blamedAs: ["glue.id"] },
      {
        key: "bucket",
        label: "Bucket",
        required: true,
        placeholder: "my-bucket/lake",
        hint: "With a folder, if you like.",
        blamedAs: ["warehouse"],
      },
      { ...NAMESPACE, label: "Database", initial: "", hint: "It has to exist in Glue." },
    ],
    AWS: [{ ...REGION, required: true, initial: "us-east-1" }, ROLE, ...KEYS],
  },
  plan: (plan, v) =>
    plan.catalog([
      option("CATALOG TYPE", "GLUE"),
      option("ACCOUNT ID", v.account),
      option("WAREHOUSE", v.bucket && `s3://${v.bucket.trim().replace(/^s3:\/\//, "")}`),
    ]),
};

const hasSasl = ({ protocol = "" }: Values): boolean => protocol.startsWith("SASL");

const kafka: Kind = {
  label: "Kafka",
  name: "kafka",
  sections: {
    Cluster: [
      {
        key: "brokers",
        label: "Brokers",
        required: true,
        placeholder: "host:9092, other:9092",
        blamedAs: ["bootstrap.servers"],
      },
      {
        key: "protocol",
        label: "Security",
        choices: choicesOf(["PLAINTEXT", "SASL_SSL", "SSL", "SASL_PLAINTEXT"]),
      },
      {
        key: "mechanism",
        label: "Mechanism",
        choices: choicesOf(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]),
        when: hasSasl,
      },
      { ...USER, required: true, when: hasSasl },
      { ...PASSWORD, required: true, when: hasSasl },
      {
        key: "authority",
        label: "Certificate authority",
        type: "lines",
        hint: "PEM text. By default, the system's authorities.",
        when: ({ protocol = "" }) => protocol.endsWith("SSL"),
        blamedAs: ["ssl.ca.pem"],
      },
    ],
  },
  plan(plan, v) {
    const brokers = (v.brokers ?? "").split(/[\s,]+/).filter(Boolean);
    plan.connection("KAFKA", [
      ["BROKERS", `(${brokers.map(sql.text).join(", ")})`],
      option("SECURITY PROTOCOL", v.protocol),
      option("SASL MECHANISMS", v.mechanism),
      option("SASL USERNAME", v.user),
      ["SASL PASSWORD", plan.secret("password")],
      option("SSL CERTIFICATE AUTHORITY", v.authority),
    ]);
  },
};

const postgres: Kind = {
  label: "Postgres",
  name: "postgres",
  sections: {
    Database: [
      { key: "host", label: "Host", required: true, blamedAs: ["host"] },
      { key: "port", label: "Port", initial: "5432", pattern: "\\d+" },
      { key: "database", label: "Database", required: true, blamedAs: ["dbname"] },
      { ...USER, required: true },
      PASSWORD,
      {
        key: "ssl",
        label: "SSL mode",
        choices: choicesOf(["prefer", "require", "verify-full", "disable"]),
        blamedAs: ["sslmode"],
      },
    ],
  },
  plan: (plan, v) =>
    plan.connection("POSTGRES", [
      option("HOST", v.host),
      option("PORT", v.port),
      option("DATABASE", v.database),
      option("USER", v.user),
      ["PASSWORD", plan.secret("password")],
      option("SSL MODE", v.ssl),
    ]),
};

const aws: Kind = {
  label: "Kinesis",
  name: "aws",
  sections: { AWS: [{ ...REGION, required: true, initial: "us-east-1" }, ROLE, ...KEYS] },
  plan: (plan) => plan.aws(plan.name),
};

const registry: Kind = {
  label: "Schema registry",
  name: "registry",
  sections: { Registry: [url("https://registry.example.com:8081"), USER, PASSWORD] },
  plan: (plan, v) =>
    plan.connection("CONFLUENT SCHEMA REGISTRY", [
      option("URL", v.url),
      option("USERNAME", v.user),
      ["PASSWORD", plan.secret("password")],
    ]),
};

const iglu: Kind = {
  label: "Iglu",
  name: "iglu",
  sections: {
    Registry: [
      {
        ...url("https://iglu.example.com/api"),
        hint: "Or the path of a resolver.json on the server, for several.",
      },
      { key: "api_key", label: "API key", type: "password", blamedAs: ["api-key"] },
    ],
  },
  plan: (plan, v) =>
    plan.connection("IGLU", [
      option(v.url?.trim().endsWith(".json") ? "RESOLVER" : "URL", v.url),
      ["API KEY", plan.secret("api_key")],
    ]),
};

export const KINDS: Record<string, Kind> = {
  rest,
  s3tables,
  glue,
  kafka,
  postgres,
  aws,
  registry,
  iglu,
};
