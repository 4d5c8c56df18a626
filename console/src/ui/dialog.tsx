// Asking before something is done.
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { explain } from "../lib/format.ts";
import { useAction } from "../lib/hooks.ts";
import { refresh } from "../lib/live.ts";
import { apply, type Step, shownScriptOf } from "../lib/sql.ts";
import { Code } from "./code.tsx";
import { Form } from "./fields.tsx";
import { Button, type Parent } from "./layout.tsx";
import { Problem } from "./states.tsx";
import { toast } from "./toast.tsx";

interface Look extends Parent {
  title: string;
  verb: string;
  destroys?: boolean;
  onClose: () => void;
}

export function Dialog(props: Look & { onSubmit?: () => Promise<unknown> }) {
  const { title, verb, destroys, onClose, onSubmit, children } = props;
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const action = useAction();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = (): void => dialog.current?.close();
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <Form onSubmit={() => onSubmit && action.start(() => onSubmit().then(close))}>
        <h2 id={id}>{title}</h2>
        {children}
        <Problem error={action.error} />
        <div class="actions">
          <Button onClick={close}>Cancel</Button>
          <Button
            submits
            look={destroys ? "danger" : "primary"}
            isBusy={action.isBusy}
            disabled={!onSubmit}
          >
            {verb}
          </Button>
        </div>
      </Form>
    </dialog>
  );
}

/** One that shows statements, and runs them. */
export function SqlDialog({
  steps,
  onDone,
  children,
  ...look
}: Look & { steps: Step[]; onDone: () => unknown }) {
  const submit = async (): Promise<void> => {
    const warnings = await apply(steps).catch((error: Error) => {
      // What the earlier steps have dropped may take this dialog's page with it.
      if (steps.length > 1 && steps[0]?.sql.startsWith("DROP"))
        toast(`Not all was deleted: ${explain(error.message).cause}`);
      throw error;
    });
    toast(...warnings);
    await onDone();
    await refresh();
  };
  return (
    <Dialog {...look} onSubmit={steps.length > 0 ? submit : undefined}>
      {children}
      {steps.length > 0 && <Code isSql label="SQL" text={shownScriptOf(steps)} />}
    </Dialog>
  );
}
