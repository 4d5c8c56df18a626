// Loading and acting, with the states that pages show.
import { useEffect, useRef, useState } from "preact/hooks";
import { select } from "./api.ts";

export interface Loaded<T> {
  data?: T;
  error?: Error;
  reload: () => void;
}

/** Loads again when `key` changes, and keeps the old data while it reloads. A null key waits. */
export function useLoad<T>(key: string | null, load: () => Promise<T>, everyMs = 0): Loaded<T> {
  const [state, setState] = useState<{ key?: string; data?: T; error?: Error }>({});
  const [round, setRound] = useState(0);
  const newest = useRef(load);
  newest.current = load;
  useEffect(() => {
    if (key === null) return;
    let isWanted = true;
    let timer = 0;
    const next = async (isFirst: boolean): Promise<void> => {
      const start = performance.now();
      if (isFirst || !document.hidden) {
        const outcome = await newest.current().then(
          (data) => ({ data }),
          (error: Error) => ({ error }),
        );
        if (isWanted) setState({ key, ...outcome });
      }
      // What is costly for the server is asked for less often.
      const pause = Math.max(everyMs, 20 * (performance.now() - start));
      if (isWanted && everyMs) timer = window.setTimeout(next, pause, false);
    };
    next(true);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [key, round, everyMs]);
  return { ...(state.key === key ? state : {}), reload: () => setRound((last) => last + 1) };
}

export function useSelect<Row>(query: string | null, everyMs = 0): Loaded<Row[]> {
  return useLoad(query, () => select<Row>(query ?? ""), everyMs);
}

export interface Action {
  isBusy: boolean;
  error?: Error;
  start: (work: () => Promise<unknown>) => Promise<void>;
}

/** One piece of work at a time. */
export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "start">>({ isBusy: false });
  const start = async (work: () => Promise<unknown>): Promise<void> => {
    if (state.isBusy) return;
    setState({ isBusy: true });
    const error = await work().then(
      () => undefined,
      (failure: Error) => failure,
    );
    setState({ isBusy: false, error });
  };
  return { ...state, start };
}

/** `value`, once it has stopped changing. */
export function useSettled<T>(value: T, afterMs = 400): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), afterMs);
    return () => clearTimeout(timer);
  }, [value, afterMs]);
  return settled;
}
