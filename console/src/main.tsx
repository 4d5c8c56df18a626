import { render } from "preact";
import { App } from "./app.tsx";
import { keepRefreshing } from "./lib/live.ts";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/parts.css";
import "./styles/forms.css";
import "./styles/data.css";

keepRefreshing();
render(<App />, document.body.appendChild(document.createElement("div")));
