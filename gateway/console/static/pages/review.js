// Reviews a draft: its card, its files, commits and commands, and the comments that go back to the agent.

import { api, watch } from "../api.js";
import { drawCardOver } from "../cards.js";
import { button, h, put } from "../dom.js";
import { download } from "../files.js";
import { counted, whole } from "../format.js";
import { onPageKey, setQuery } from "../place.js";
import { failure, heading, redraw } from "../widgets.js";
import { Comments } from "./review/comments.js";
import { filesView } from "./review/files.js";
import { commandsView, commitsView } from "./review/history.js";
import { exchange, news, termsInWords } from "./review/progress.js";

function jumpTo(element, focused = element) {
  element.scrollIntoView();
  focused.focus({ preventScroll: focused === element });
}

function review(me, id, contents, query, signal) {
  const comments = new Comments(me, id, contents, signal);
  const files = filesView({ id, contents, query, comments, signal });
  const commits = contents.histories.reduce((sum, one) => sum + one.commits.length + one.unlisted, 0);
  const tabs = {
    files: { label: `Files ${whole(contents.files.length + contents.unlisted)}`, make: () => files.element },
    commits: { label: `Commits ${whole(commits)}`, make: () => commitsView(contents) },
    commands: { label: "Commands", make: () => commandsView(id) },
  };
  const view = h("div.view", { tabindex: -1 });
  const banner = h("div.news", { role: "status" });
  const sent = h("div.live");
  const terms = h("p.about");
  const overall = comments.overall();
  const sendButton = button("Send to the agent", send, "primary");
  const toComments = button("", () => jumpTo(writing, overall));
  let card = h("div", { tabindex: -1 });

  function showTab(name) {
    const isNew = !tabs[name].element;
    tabs[name].element ??= view.appendChild(tabs[name].make());
    for (const [other, tab] of Object.entries(tabs)) {
      tab.button.ariaPressed = other === name;
      if (tab.element) tab.element.hidden = other !== name;
    }
    setQuery({ tab: name === "files" ? "" : name });
    if (isNew && name === "files") files.start();
  }

  function goToTab(name) {
    showTab(name);
    jumpTo(view);
  }

  const inFiles = (action) => () => {
    showTab("files");
    return action();
  };

  function linkToPlace({ file, version }, label) {
    const place = contents.files.findIndex((other) => other.name === file && other.version === version);
    return button(
      label,
      inFiles(() => files.reveal(place)),
      "link",
    );
  }

  async function send() {
    const answer = await comments.send();
    await lookAtProgress();
    card.focus({ preventScroll: true });
    card.closest("main").scrollTo(0, 0);
    return answer;
  }

  function decide(vote) {
    const unsent = comments.all().length;
    if (unsent && !confirm(`The agent has not been sent your ${counted(unsent, "comment")}. Decide all the same?`))
      return;
    return vote().finally(() => Promise.all([lookAtCard(), lookAtProgress()]));
  }

  function showProgress(progress) {
    redraw(banner, news(id, progress));
    redraw(sent, exchange(id, progress));
    put(terms, termsInWords(progress));
    sendButton.disabled = Boolean(progress.terms.closed);
  }

  function showCount() {
    const count = comments.all().length;
    put(toComments, count ? `${counted(count, "comment")} to send` : "Comment").classList.toggle("primary", count > 0);
  }

  const failed = (error) => put(banner, h("p.problem", error.message));
  const lookAtCard = watch(
    () => `approvals/${id}`,
    signal,
    (now) => (card = drawCardOver(card, now, decide)),
    failed,
  );
  const lookAtProgress = watch(() => `reviews/${id}/progress`, signal, showProgress, failed);
  const writing = h(
    "section.writing.stack",
    { "aria-label": "Your comments", onleave: () => overall.focus() },
    h("h2", "Your comments"),
    h("p.about", "To comment on a line, press its number. This browser keeps what you write until you send it."),
    comments.list(linkToPlace),
    h("label.overall", h("span.about", "On the whole draft"), overall),
    terms,
    h("div.buttons", sendButton),
  );
  for (const [name, tab] of Object.entries(tabs)) {
    tab.button = button(tab.label, () => goToTab(name), "quiet");
  }
  comments.addEventListener("change", showCount);
  showCount();
  onPageKey(signal, {
    j: inFiles(() => files.step(1)),
    k: inFiles(() => files.step(-1)),
    "/": inFiles(files.search),
    c: () => jumpTo(writing, overall),
  });

  const saveDiff = () => download(`reviews/${id}/download`, `draft-${contents.short_id}.diff`);
  const revised = new Set(contents.files.filter((file) => file.is_revised).map((file) => file.name)).size;
  const since = contents.earlier && [
    `. ${counted(revised, "file")} revised since `,
    h("a", { href: `#/review/${contents.earlier.id}` }, `the card ${contents.earlier.short_id}`),
  ];
  const toolbar = h(
    "div.toolbar",
    h(
      "div.views",
      { role: "group", "aria-label": "Show" },
      Object.values(tabs).map((tab) => tab.button),
    ),
    h(
      "div.buttons",
      toComments,
      button("Go to the card", () => jumpTo(card)),
    ),
  );
  return {
    children: [
      heading(`Draft ${contents.short_id}`, [
        contents.totals,
        since,
        ". ",
        button("Download the diff", saveDiff, "link"),
      ]),
      h("div.pinned", banner, toolbar),
      sent,
      card,
      view,
      writing,
    ],
    start: () => showTab(Object.hasOwn(tabs, query.get("tab")) ? query.get("tab") : "files"),
  };
}

export default function reviewPage({ me, argument: id, query, signal }) {
  const page = h("div.review-page", heading("Draft", "Loading…"));
  async function load() {
    try {
      if (!/^\w+$/.test(id)) throw new Error("This address names no card.");
      const since = encodeURIComponent(query.get("since") ?? "");
      const contents = await api(`reviews/${id}?since=${since}`, undefined, signal);
      if (signal.aborted) return;
      const { children, start } = review(me, id, contents, query, signal);
      put(page, children);
      start();
    } catch (error) {
      const problem = failure(error.message, error.isOffline && load);
      put(page, heading("Draft", h("a", { href: "#/approvals" }, "See what is waiting")), problem);
    }
  }
  load();
  return page;
}
