// What the role may do. The server decides; this only keeps pages from offering what it would refuse.
import { useSelect } from "./hooks.ts";
import { useStatus } from "./live.ts";

/** `object` is as in SQL, such as "SINK s". */
export function useMay(object: string): (privilege: string) => boolean {
  const { administrator } = useStatus();
  const held = useSelect<{ privilege: string }>(
    administrator ? null : `SHOW PRIVILEGES ON ${object}`,
  );
  return (wanted) => administrator || !!held.data?.some((row) => row.privilege === wanted);
}

/** What it has CREATE on, such as "NAMESPACE n". Nothing until that is known. */
export function useCreatable(): string[] | undefined {
  const { administrator } = useStatus();
  const grants = useSelect<{ privilege: string; object: string }>(
    administrator ? null : "SHOW GRANTS",
  );
  if (administrator || grants.error) return administrator ? ["CATALOG"] : [];
  return grants.data?.filter((grant) => grant.privilege === "CREATE").map((grant) => grant.object);
}

export const useMayCreate = (): boolean => !!useCreatable()?.length;
