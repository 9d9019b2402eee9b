// The list of sessions, or the one session that the address names.

import { sessionList } from "./sessions/list.js";
import { sessionPage } from "./sessions/session.js";

export default (page) => (page.argument ? sessionPage(page) : sessionList(page));
