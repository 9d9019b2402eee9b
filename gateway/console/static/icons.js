// Line icons, as paths on a grid of 24.

import { svg } from "./dom.js";

const PATHS = {
  chat: "M7 4h10a4 4 0 0 1 4 4v5a4 4 0 0 1-4 4h-6l-5 4v-4.1A4 4 0 0 1 3 13V8a4 4 0 0 1 4-4z",
  approvals: "M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6zM9 12l2 2 4-4",
  sessions: "M12 3l9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5",
  allowed: "M8 11a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM11.2 12.3L20 3.5M16.5 7l3 3",
  memory: "M7 3h10v18l-5-4-5 4z",
  skills: "M13 3L5 14h6l-1 7 9-11h-6z",
  more: "M4 7h16M4 12h16M4 17h16",
  bell: "M6 17v-6a6 6 0 0 1 12 0v6l1.5 1.5h-15zM10.5 21h3",
  audit: "M6 3h9l4 4v14H6zM10 11h5M10 15h5",
  schedules: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7v5l3 2",
  health: "M3 12h4l3-8 4 16 3-8h4",
  spend: "M5 20v-7M12 20V4M19 20V9",
  attach: "M12 5v14M5 12h14",
  send: "M12 19V5M6 11l6-6 6 6",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  list: "M4 5h16v14H4zM9.5 5v14",
  rename: "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  delete: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13",
  latest: "M12 5v14M6 13l6 6 6-6",
  theme: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
};

export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
