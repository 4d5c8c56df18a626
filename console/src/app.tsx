// The frame around every page, and which page is shown.
import type { ComponentType } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import logo from "./icon.svg";
import { logOut } from "./lib/api.ts";
import { live, useStatus } from "./lib/live.ts";
import { link, type Route, route } from "./lib/router.ts";
import { useStore } from "./lib/store.ts";
import { NewConnection } from "./pages/connections/form.tsx";
import { Connections } from "./pages/connections/list.tsx";
import { DeadLetters } from "./pages/dead-letters.tsx";
import { Destinations } from "./pages/destinations.tsx";
import { FlowPage } from "./pages/flows/detail.tsx";
import { Flows } from "./pages/flows/list.tsx";
import { Login } from "./pages/login.tsx";
import { NewFlow } from "./pages/new-flow/page.tsx";
import { SqlPage } from "./pages/sql/page.tsx";
import { TablePage } from "./pages/tables/detail.tsx";
import { Tables } from "./pages/tables/list.tsx";
import { Icon, type IconName } from "./ui/icon.tsx";
import { Button, Page } from "./ui/layout.tsx";
import { Loading, Problem } from "./ui/states.tsx";
import { switchTheme } from "./ui/theme.ts";
import { Toasts } from "./ui/toast.tsx";

interface Section {
  label: string;
  icon: IconName;
  pages: Record<string, ComponentType<Route>>; // The first is its own.
}

const SECTIONS: Section[] = [
  { label: "Flows", icon: "flow", pages: { "": Flows, flow: FlowPage, "new-flow": NewFlow } },
  { label: "Tables", icon: "table", pages: { tables: Tables, table: TablePage } },
  { label: "Dead letters", icon: "letter", pages: { "dead-letters": DeadLetters } },
  { label: "SQL", icon: "code", pages: { sql: SqlPage } },
  {
    label: "Connections",
    icon: "plug",
    pages: { connections: Connections, "new-connection": NewConnection },
  },
  { label: "Destinations", icon: "box", pages: { destinations: Destinations } },
];

function Sidebar({ page }: { page: string }) {
  const { role, needs_login, version, sinks } = useStatus();
  const failing = sinks.filter((flow) => flow.error).length;
  const leave = (): void => {
    logOut();
    location.reload(); // Which forgets all that this role has typed.
  };
  return (
    <aside class="sidebar">
      <a class="brand" href={link("")}>
        <img src={logo} alt="" />
        Frazil <small>{version}</small>
      </a>
      <nav aria-label="Main">
        {SECTIONS.map(({ label, icon, pages }) => (
          <a
            key={label}
            href={link(Object.keys(pages)[0] ?? "")}
            aria-current={Object.hasOwn(pages, page) ? "page" : undefined}
          >
            <Icon name={icon} />
            {label}
            {icon === "flow" && failing > 0 && <span class="badge bad">{failing} failing</span>}
          </a>
        ))}
      </nav>
      <div class="account">
        <span title="Your role">{role}</span>
        <Button look="quiet" icon="theme" label="Switch light and dark" onClick={switchTheme} />
        {needs_login && <Button look="quiet" icon="exit" label="Log out" onClick={leave} />}
      </div>
    </aside>
  );
}

function Content(props: Route) {
  const [error] = useErrorBoundary(reportError);
  const Shown = SECTIONS.find(({ pages }) => Object.hasOwn(pages, props.page))?.pages[props.page];
  if (error) return <Problem error={{ message: `${error}. Reload the page, and report this.` }} />;
  return Shown ? <Shown {...props} /> : <Page title="No such page" back={["Flows", link("")]} />;
}

export function App() {
  const { status, isLoggedOut, error } = useStore(live);
  const current = useStore(route);
  const main = useRef<HTMLElement>(null);
  // Another tab of the same page keeps its state, and the focus.
  const place = JSON.stringify([current.page, { ...current.query, tab: "" }]);
  useEffect(() => {
    scrollTo(0, 0);
    if (!main.current?.contains(document.activeElement))
      main.current?.focus({ preventScroll: true });
  }, [place]);
  if (isLoggedOut) return <Login />;
  return (
    <div class="shell">
      <Sidebar page={current.page} />
      <main ref={main} tabIndex={-1}>
        <Problem error={error} />
        {status ? <Content key={place} {...current} /> : !error && <Loading />}
      </main>
      <Toasts />
    </div>
  );
}
