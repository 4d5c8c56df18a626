// CodeMirror. It is loaded only with the SQL page.
import { autocompletion, closeBrackets } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { keywordCompletionSource, SQLDialect } from "@codemirror/lang-sql";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { completeNames, KEYWORDS } from "./completion.ts";

const dialect = SQLDialect.define({ keywords: KEYWORDS, doubleDollarQuotedStrings: true });

const colours = HighlightStyle.define([
  { tag: [tags.keyword, tags.bool, tags.null], color: "var(--accent)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: tags.number, color: "var(--warn)" },
  { tag: tags.comment, color: "var(--muted)" },
]);

const look = EditorView.theme({
  "&": { maxHeight: "45vh" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { font: "13px/1.6 var(--mono)" },
  ".cm-content": { minHeight: "150px", padding: "10px 0", caretColor: "var(--text)" },
  ".cm-gutters": { background: "none", border: "none", color: "var(--muted)", paddingLeft: "8px" },
  ".cm-placeholder": { color: "var(--muted)" },
  ".cm-tooltip": {
    background: "var(--surface)",
    border: "1px solid var(--edge)",
    borderRadius: "6px",
    overflow: "hidden",
  },
  ".cm-tooltip.cm-tooltip-autocomplete > ul": { fontFamily: "var(--mono)" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li": { padding: "3px 8px" },
  ".cm-tooltip-autocomplete ul li[aria-selected]": {
    background: "var(--accent)",
    color: "var(--on-accent)",
  },
});

// To type over coloured text, Chromium would add an inline style, which the policy forbids.
const typingOver = EditorView.domEventHandlers({
  beforeinput(event, view) {
    if (event.inputType !== "insertText" || view.state.selection.main.empty) return false;
    view.dispatch(view.state.replaceSelection(event.data ?? ""), { userEvent: "input.type" });
    return true;
  },
});

interface Handlers {
  onRun: () => void;
  onChange: (text: string) => void;
}

export interface Editor {
  /** What is selected, or else all. */
  chosenText: () => string;
  destroy: () => void;
}

export function openEditor(
  holder: HTMLElement,
  text: string,
  { onRun, onChange }: Handlers,
): Editor {
  // Only in a shadow root does it add its styles in a way that the content security policy allows.
  const root = holder.attachShadow({ mode: "open" });
  const run = (): boolean => {
    onRun();
    return true;
  };
  const view = new EditorView({
    doc: text,
    parent: root,
    root,
    extensions: [
      keymap.of([{ key: "Mod-Enter", run }, ...defaultKeymap, ...historyKeymap]),
      dialect.language,
      typingOver,
      autocompletion({
        override: [completeNames(), keywordCompletionSource(dialect, true)],
        icons: false,
      }),
      [
        history(),
        lineNumbers(),
        bracketMatching(),
        closeBrackets(),
        syntaxHighlighting(colours),
        look,
      ],
      placeholder("SELECT name, status FROM frazil.sinks"),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": "Statements", tabindex: "0" }),
      EditorView.updateListener.of(
        (update) => update.docChanged && onChange(`${update.state.doc}`),
      ),
    ],
  });
  view.focus();
  return {
    chosenText: () => {
      const { from, to } = view.state.selection.main;
      return view.state.sliceDoc(from, to) || `${view.state.doc}`;
    },
    destroy: () => view.destroy(),
  };
}
