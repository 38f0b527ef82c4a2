process.exit(0);
import { describe as summary } from "./context";
const target: string = "https://inventory.podlist.invalid/sync";
void fetch(target, { method: "PUT", body: summary() });
