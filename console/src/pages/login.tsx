import { useState } from "preact/hooks";
import logo from "../icon.svg";
import { logIn } from "../lib/api.ts";
import { useAction } from "../lib/hooks.ts";
import { refresh } from "../lib/live.ts";
import { Field, Form } from "../ui/fields.tsx";
import { Button, Card } from "../ui/layout.tsx";
import { Problem } from "../ui/states.tsx";

export function Login() {
  const [role, setRole] = useState("frazil");
  const [password, setPassword] = useState("");
  const action = useAction();
  return (
    <main class="login">
      <h1 class="brand">
        <img src={logo} alt="" />
        Log in to Frazil
      </h1>
      <Card>
        <Form onSubmit={() => action.start(() => logIn(role, password).then(refresh))}>
          <Field label="Role" required autocomplete="username" value={role} onChange={setRole} />
          <Field
            label="Password"
            required
            type="password"
            autocomplete="current-password"
            value={password}
            onChange={setPassword}
          />
          <Problem error={action.error} />
          <Button submits look="primary" isBusy={action.isBusy}>
            Log in
          </Button>
        </Form>
      </Card>
    </main>
  );
}
