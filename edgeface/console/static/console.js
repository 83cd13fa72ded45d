// The pages work without this. It keeps them current, and says so when it cannot.
"use strict";

const PICTURE_EVERY_MS = 250;
const PART_EVERY_MS = 1000;
const OLD_AFTER_MS = 2400;
const GIVE_UP_MS = 8000;

const byId = (id) => document.getElementById(id);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");
const polls = [];

async function ask(url, options) {
  const response = await fetch(url, options);
  if (new URL(response.url).pathname === "/sign-in") {
    location.reload(); // by way of signing in, which leads back here
    await new Promise(() => {});
  }
  return response;
}

// A clock of its own, since a cut connection gives no error for a long time.
function markWhatIsOld() {
  if (document.hidden) return;
  for (const { element, answered } of polls) element.classList.toggle("old", Date.now() - answered > OLD_AFTER_MS);
  byId("offline").hidden = !document.querySelector(".old");
}

// One request at a time, and none while the tab is hidden.
async function poll(element, everyMs, url, show) {
  const state = { element, answered: Date.now() };
  polls.push(state);
  for (;;) {
    const wait = pause(everyMs);
    try {
      if (!document.hidden) {
        await show(await ask(url(), { signal: AbortSignal.timeout?.(GIVE_UP_MS) }));
        state.answered = Date.now();
      }
    } catch {
      await pause(PART_EVERY_MS);
    }
    await wait;
  }
}

function watch(camera) {
  const [image, progress, caption] = camera.querySelectorAll("img, progress, figcaption");
  poll(camera, PICTURE_EVERY_MS, () => "/live.jpg", async (response) => {
    if (!response.ok) throw new Error(response.statusText);
    if (response.status === 200) {
      const previous = image.src;
      image.src = URL.createObjectURL(await response.blob());
      await image.decode().finally(() => URL.revokeObjectURL(previous));
    }
    image.hidden = response.status === 204;
    const hint = decodeURIComponent(response.headers.get("X-Hint"));
    if (caption.textContent !== hint) caption.textContent = hint;
    progress.hidden = !response.headers.has("X-Enrolled");
    progress.value = Number(response.headers.get("X-Enrolled"));
  });
}

function follow(holder) {
  const url = new URL(location);
  const newer = () => {
    url.searchParams.set("have", holder.firstElementChild.dataset.stamp ?? "none");
    return url;
  };
  poll(holder, PART_EVERY_MS, newer, async (response) => {
    if (response.status === 204) return;
    const part = (await parse(response)).querySelector("[data-stamp], [data-failure]");
    if (!part) throw new Error(response.statusText);
    holder.replaceChildren(part);
  });
}

function limitPhotos(input) {
  const { most, mostMb } = input.dataset;
  input.addEventListener("change", () => {
    const bytes = [...input.files].reduce((sum, file) => sum + file.size, 0);
    const fits = input.files.length <= most && bytes <= mostMb * 1e6;
    input.setCustomValidity(fits ? "" : `Choose at most ${most} photos, and ${mostMb} MB in all.`);
    input.reportValidity();
  });
}

// In place, so that the picture stays live, and the chosen photos survive a mistake.
function enrolInPlace(form, report, cancel) {
  const start = form.querySelector("button");
  const label = start.textContent;
  let request;
  cancel?.addEventListener("click", () => request.abort());
  addEventListener("pagehide", () => request?.abort());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const { signal } = (request = new AbortController());
    const working = (is) => {
      [start.disabled, start.textContent, report.hidden] = [is, is ? "Working…" : label, is];
      if (cancel) cancel.hidden = !is;
    };
    working(true);
    byId("camera")?.scrollIntoView({ block: "nearest" });
    try {
      await ask("/console.js", { signal }); // without a session, the server hangs up on an upload
      const headers = { Accept: "application/json" };
      const response = await ask(form.action, { method: "POST", body: new FormData(form), headers, signal });
      if (response.ok) return location.assign((await response.json()).next);
      report.textContent = (await parse(response)).querySelector("[data-failure]").textContent;
    } catch {
      report.textContent = signal.aborted
        ? "Cancelled. Nothing was stored."
        : "The door did not answer. Look under People before you try again.";
    }
    working(false);
    report.focus();
  });
}

function guardEdits(form) {
  const cells = () => new URLSearchParams(new FormData(form)).toString();
  let saved = cells();
  form.addEventListener("submit", () => (saved = cells()));
  addEventListener("beforeunload", (event) => cells() === saved || event.preventDefault());
}

if (byId("camera")) watch(byId("camera"));
if (byId("photos")) limitPhotos(byId("photos"));
if (byId("enrol")) enrolInPlace(byId("enrol"), byId("report"), byId("cancel"));
if (byId("details")) guardEdits(byId("details"));
document.querySelectorAll("[data-follow]").forEach(follow);
for (const form of document.querySelectorAll("[data-confirm]")) {
  form.addEventListener("submit", (event) => confirm(form.dataset.confirm) || event.preventDefault());
}
if (polls.length) setInterval(markWhatIsOld, 200);
addEventListener("pageshow", (event) => event.persisted && location.reload());
