// The two dialogs about one conversation: to rename it, and to delete it.

import { api } from "../../api.js";
import { button, h, put } from "../../dom.js";
import { counted } from "../../format.js";

const MAX_NAME = 100;

/** Shows a dialog until `act` has worked or the person cancels. Gives whether it worked. */
function ask(title, body, { label, style, act }) {
  const problem = h("p.problem", { role: "alert" });
  const cancel = button("Cancel", () => dialog.close());
  const confirm = button(label, attempt, style);
  const dialog = h(
    "dialog.about-chat",
    { "aria-label": title },
    h("h2", title),
    body,
    problem,
    h("div.buttons", cancel, confirm),
  );

  async function attempt() {
    try {
      await act();
      dialog.close("done");
    } catch (error) {
      put(problem, error.message);
    }
  }

  dialog.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing || !event.target.matches("input")) return;
    event.preventDefault();
    confirm.click();
  };
  document.querySelector("main").append(dialog);
  dialog.showModal();
  dialog.querySelector("input")?.select();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "done");
    };
  });
}

export function renameConversation(thread, title) {
  const name = h("input", { value: title, maxlength: MAX_NAME, dir: "auto", "aria-label": "Name" });
  const act = () => api(`chat/name?thread=${thread}`, { name: name.value });
  const body = [name, h("p.note", "With no name, it goes by its opening words.")];
  return ask("Rename this conversation", body, { label: "Rename", style: "primary", act });
}

export async function deleteConversation(thread, title) {
  const path = `chat/deletion?thread=${thread}`;
  const losses = h("div.stack");
  let agreed;

  async function showLosses() {
    const { jobs, ...lost } = await api(path);
    agreed = lost;
    put(
      losses,
      h(
        "p",
        "This erases the messages and files of “",
        h("bdi", title),
        "”, with all its sessions. It can't be undone.",
      ),
      lost.has_work && h("p.loss", "It has work under way, or a card that waits. That will be stopped and lost."),
      lost.has_draft && h("p.loss", "It has a draft with changes that are not applied. They will be lost."),
      jobs && h("p.note", `${counted(jobs, "scheduled job")} will go on posting here, until removed under Schedules.`),
      h("p.note", "The workspace's files, memory and the audit log stay."),
    );
  }

  async function act() {
    try {
      await api(path, agreed);
    } catch (error) {
      if (error.status === 409) await showLosses();
      throw error;
    }
  }

  await showLosses();
  return ask("Delete this conversation?", losses, { label: "Delete", style: "danger", act });
}
