// Brief word of what an action has done.
import { sentence } from "../lib/format.ts";
import { Store, useStore } from "../lib/store.ts";

const SHOWN_MS = 5000;
const toasts = new Store<{ words: string }[]>([]);

export function toast(...messages: string[]): void {
  const added = messages.map((words) => ({ words: sentence(words) }));
  toasts.set([...toasts.value, ...added]);
  setTimeout(() => toasts.set(toasts.value.filter((each) => !added.includes(each))), SHOWN_MS);
}

export function Toasts() {
  return (
    <div class="toasts" role="status">
      {useStore(toasts).map((each) => (
        <p key={each}>{each.words}</p>
      ))}
    </div>
  );
}
