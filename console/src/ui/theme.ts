// Light or dark: the system's choice, until the user makes one.
import { Store } from "../lib/store.ts";

const KEY = "frazil.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const chosen = (): string => localStorage.getItem(KEY) ?? (system.matches ? "dark" : "light");

export const theme = new Store(chosen());
theme.watch((value) => {
  document.documentElement.style.colorScheme = value;
});
system.addEventListener("change", () => theme.set(chosen()));

export function switchTheme(): void {
  localStorage.setItem(KEY, theme.value === "dark" ? "light" : "dark");
  theme.set(chosen());
}
