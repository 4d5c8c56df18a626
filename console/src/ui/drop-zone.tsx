// Takes a file, and sends it to the server.
import { useState } from "preact/hooks";
import { upload } from "../lib/api.ts";
import { percent } from "../lib/format.ts";
import { useAction } from "../lib/hooks.ts";
import { Icon } from "./icon.tsx";
import { Problem } from "./states.tsx";

export function DropZone({ onUploaded }: { onUploaded: (path: string, name: string) => void }) {
  const [isOver, setIsOver] = useState(false);
  const [share, setShare] = useState(0);
  const action = useAction();
  const take = (file?: File): void => {
    setShare(0);
    if (file) action.start(async () => onUploaded(await upload(file, setShare), file.name));
  };
  const drag = (event: DragEvent): void => {
    event.preventDefault();
    setIsOver(event.type === "dragover");
    if (event.type === "drop") take(event.dataTransfer?.files[0]);
  };
  return (
    <>
      <label
        class={isOver ? "tile drop over" : "tile drop"}
        onDragOver={drag}
        onDragLeave={drag}
        onDrop={drag}
      >
        <Icon name="upload" />
        <strong>{action.isBusy ? `Uploading, ${percent(share)}` : "Drop a file"}</strong>
        <span>CSV, JSON, Parquet or Avro, or choose one. Frazil finds its types.</span>
        <input type="file" class="unseen" onChange={(e) => take(e.currentTarget.files?.[0])} />
      </label>
      <Problem error={action.error} />
    </>
  );
}
