// The parts of forms.
import { useId } from "preact/hooks";
import type { Parent } from "./layout.tsx";

export function Form({ onSubmit, children }: Parent & { onSubmit: () => void }) {
  const submit = (event: Event): void => {
    event.preventDefault();
    onSubmit();
  };
  return <form onSubmit={submit}>{children}</form>;
}

export type Choice = [value: string, label: string, hint?: string];

export const choicesOf = (values: string[]): Choice[] => values.map((value) => [value, value]);

export interface FieldLook {
  label: string;
  hint?: string;
  placeholder?: string;
  required?: boolean;
  type?: "password" | "lines";
  choices?: Choice[];
  suggestions?: string[];
  pattern?: string;
}

interface FieldProps extends FieldLook {
  value: string;
  onChange: (value: string) => void;
  fault?: string;
  autocomplete?: string;
}

export function Field(props: FieldProps) {
  const { label, hint, placeholder, required, type, choices, suggestions, value, fault } = props;
  const id = useId();
  const common = {
    id,
    value,
    required,
    "aria-invalid": fault ? true : undefined,
    "aria-describedby": fault || hint ? `${id}-note` : undefined,
    onInput: (event: Event) => props.onChange((event.target as HTMLInputElement).value),
  };
  const typed = { ...common, placeholder, spellcheck: false };
  const isPassword = type === "password";
  return (
    <div class={type === "lines" ? "field wide" : "field"}>
      <label for={id} class={required && !choices ? "required" : ""}>
        {label}
      </label>
      {choices ? (
        <select {...common}>
          {choices.map(([each, words]) => (
            <option key={each} value={each}>
              {words}
            </option>
          ))}
        </select>
      ) : type === "lines" ? (
        <textarea {...typed} rows={3} />
      ) : isPassword ? (
        <input {...typed} type="password" autocomplete={props.autocomplete ?? "new-password"} />
      ) : (
        <input
          {...typed}
          type="text"
          pattern={props.pattern}
          list={suggestions && `${id}-list`}
          autocomplete={props.autocomplete ?? "off"}
        />
      )}
      {suggestions && (
        <datalist id={`${id}-list`}>
          {suggestions.map((each) => (
            <option key={each} value={each} />
          ))}
        </datalist>
      )}
      {(fault || hint) && (
        <small id={`${id}-note`} class={fault ? "fault" : ""}>
          {fault || hint}
        </small>
      )}
    </div>
  );
}

interface RadiosProps {
  label: string;
  choices: Choice[];
  value: string;
  onChange: (value: string) => void;
}

export function Radios({ label, choices, value, onChange }: RadiosProps) {
  const id = useId();
  return (
    <fieldset class="radios">
      <legend class="unseen">{label}</legend>
      {choices.map(([each, words, hint]) => (
        <label key={each}>
          <input type="radio" name={id} checked={each === value} onChange={() => onChange(each)} />
          <span>
            <strong>{words}</strong>
            {hint && <small>{hint}</small>}
          </span>
        </label>
      ))}
    </fieldset>
  );
}

interface CheckboxProps extends Parent {
  checked: boolean;
  onChange: (checked: boolean) => void;
}

export function Checkbox({ checked, onChange, children }: CheckboxProps) {
  return (
    <label class="checkbox">
      <input type="checkbox" checked={checked} onChange={() => onChange(!checked)} />
      <span>{children}</span>
    </label>
  );
}

export function Search(props: { label: string; value: string; onChange: (value: string) => void }) {
  return (
    <input
      type="search"
      aria-label={props.label}
      placeholder={props.label}
      value={props.value}
      onInput={(event) => props.onChange(event.currentTarget.value)}
    />
  );
}

export type Values = Record<string, string>;

/** A field of a form that is described as data. */
export interface FieldSpec extends FieldLook {
  key: string;
  initial?: string;
  when?: (values: Values) => boolean;
  blamedAs?: string[]; // The ends of the names by which CHECK blames it.
}

/** With the fields' initial values, and none for those that are hidden. */
export function valuesOf(specs: FieldSpec[], typed: Values): Values {
  const values: Values = {};
  for (const spec of specs) {
    const value = typed[spec.key] ?? spec.initial ?? spec.choices?.[0]?.[0] ?? "";
    values[spec.key] = spec.when?.(values) === false ? "" : value;
  }
  return values;
}

export const visibleOf = (specs: FieldSpec[], values: Values): FieldSpec[] =>
  specs.filter((spec) => spec.when?.(values) !== false);

interface FieldsProps {
  specs: FieldSpec[];
  values: Values;
  onChange: (key: string, value: string) => void;
  faults?: Values;
}

export function Fields({ specs, values, onChange, faults }: FieldsProps) {
  return (
    <div class="fields">
      {visibleOf(specs, values).map(({ key, ...look }) => (
        <Field
          key={key}
          {...look}
          value={values[key] ?? ""}
          fault={faults?.[key]}
          onChange={(value) => onChange(key, value)}
        />
      ))}
    </div>
  );
}
