// Every page works without this file. It sends forms without leaving the page, which keeps the
// chosen file at hand for a correction and a form's values in place after a refusal.
"use strict";

const POLL_MS = 700;
const one = (selector, root = document) => root.querySelector(selector);
const address = () => location.pathname + location.search;
let shownAt = null;
let keptFiles = null;
let poll = null;

function load(url, body, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(body ? "POST" : "GET", url);
    request.upload.onprogress = onProgress;
    request.onload = () => {
      const page = new DOMParser().parseFromString(request.response, "text/html");
      const isJson = request.getResponseHeader("Content-Type")?.includes("json");
      const problem = isJson ? JSON.parse(request.response).detail : one("#problem", page)?.textContent;
      if (!problem && !one("#main", page)) reject();
      resolve({ page, problem, ok: request.status < 400, url: request.responseURL });
    };
    request.onerror = reject;
    request.send(body);
  });
}

function replaceParts(reply, ids) {
  for (const id of ids.split(" ")) {
    const [old, fresh] = [one(`#${id}`), one(`#${id}`, reply.page)];
    if (old.innerHTML !== fresh.innerHTML) old.replaceChildren(...fresh.childNodes);
  }
}

function replacePage(reply) {
  if (reply.ok && reply.url !== location.href.split("#")[0]) {
    history.pushState(null, "", reply.url);
  }
  document.title = reply.page.title;
  document.body.replaceWith(reply.page.body);
  prepare();
  one("main").focus({ preventScroll: true });
}

function complain(form, text) {
  const alert = Object.assign(document.createElement("p"), { className: "problem", role: "alert" });
  alert.textContent = text;
  form.after(alert);
  alert.scrollIntoView({ block: "nearest" });
}

async function send(form, url, body) {
  if (form.ariaBusy) return;
  if (form.nextElementSibling?.matches(".problem")) form.nextElementSibling.remove();
  form.ariaBusy = "true";
  const bar = one("progress", form);
  try {
    const reply = await load(url, body, ({ loaded, total }) => {
      if (bar && loaded < total) bar.value = loaded / total;
      else bar?.removeAttribute("value");
    });
    if (one("#login", reply.page)) location.reload();
    else if (reply.problem) {
      if (form.dataset.clears) one(`#${form.dataset.clears}`).replaceChildren();
      complain(form, reply.problem);
    } else if (form.dataset.updates) {
      replaceParts(reply, form.dataset.updates);
      prepareFile();
      if (form.dataset.clears) one(`#${form.dataset.clears}`).scrollIntoView({ block: "nearest" });
      if (form.dataset.then) await refreshCall(one(form.dataset.then));
    } else {
      replacePage(reply);
      scrollTo(0, 0);
    }
  } catch {
    // A browser also refuses to send a file that has changed since it was chosen.
    const again = one(".again", form);
    if (again) again.hidden = false;
    const advice = again ? "choose the file again" : "try again";
    complain(form, `That did not reach the service. Check that it is running, and ${advice}.`);
  }
  form.ariaBusy = null;
}

// The curl call names the new alias, and keeps the values in the prediction form.
async function refreshCall(form) {
  const reply = await load(form.action, new URLSearchParams(new FormData(form)));
  replaceParts(reply.ok ? reply : await load(address()), "curl");
}

async function follow() {
  const live = one("[data-live]");
  if (!live) return;
  const reply = await load(location.href).catch(() => null);
  if (!live.isConnected) return;
  if (reply?.ok) {
    if (!one("[data-live]", reply.page)) return replacePage(reply);
    replaceParts(reply, live.dataset.live);
  }
  poll = setTimeout(follow, POLL_MS);
}

function prepareFile() {
  const again = one(".again input");
  if (!again || !keptFiles) return;
  again.files = keptFiles;
  // After a refusal the file may have been mended, so it can still be chosen anew.
  again.closest(".again").hidden = !one(".refused");
}

function prepare() {
  shownAt = address();
  document.documentElement.classList.add("scripted");
  prepareFile();
  clearTimeout(poll);
  poll = setTimeout(follow, POLL_MS);
}

function keep(files) {
  const copy = new DataTransfer();
  copy.items.add(files[0]);
  return (keptFiles = copy.files);
}

addEventListener("submit", (event) => {
  const form = event.target;
  if ("plain" in form.dataset) return;
  event.preventDefault();
  const fields = new FormData(form);
  if (form.method === "get") send(form, `${form.action}?${new URLSearchParams(fields)}`);
  else send(form, form.action, form.enctype.includes("multi") ? fields : new URLSearchParams(fields));
});

addEventListener("change", ({ target }) => {
  if (target.type === "file" && target.files.length) {
    keep(target.files);
    if (target.closest(".drop")) target.form.requestSubmit();
  }
  if (target.dataset.pictures) {
    for (const figure of document.querySelectorAll(target.dataset.pictures)) {
      const url = new URL(one("a", figure).href);
      url.searchParams.delete(target.dataset.parameter);
      if (target.value) url.searchParams.set(target.dataset.parameter, target.value);
      one("a", figure).href = one("img", figure).src = url;
      figure.classList.remove("missing");
    }
  }
});

addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-through]");
  if (link) {
    event.preventDefault();
    send(one(link.dataset.through), link.href);
  }
  const button = event.target.closest("[data-copies]");
  if (button) {
    const source = one(button.dataset.copies);
    getSelection().selectAllChildren(source);
    // A page that is served over plain HTTP has no clipboard object.
    await (navigator.clipboard?.writeText(source.textContent) ?? document.execCommand("copy"));
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  }
});

for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    const input = one(".drop input");
    if (!input) return;
    event.preventDefault();
    input.form.classList.toggle("over", kind === "dragover");
    if (kind === "drop" && event.dataTransfer.files.length) {
      input.files = keep(event.dataTransfer.files);
      input.form.requestSubmit();
    }
  });
}

// A picture that cannot be drawn gives way to the service's reason.
addEventListener(
  "error",
  async ({ target }) => {
    const figure = target.closest?.("figure");
    if (!figure) return;
    figure.classList.add("missing");
    const problem = await fetch(target.src).then((reply) => reply.json()).catch(() => ({}));
    one("figcaption", figure).textContent = problem.detail ?? "This picture could not be loaded.";
  },
  true,
);

addEventListener("popstate", () => address() !== shownAt && location.reload());
// A browser may keep a page alive for Back, by when its session may have ended.
addEventListener("pagehide", ({ persisted }) => {
  if (persisted && one("#logout")) document.documentElement.replaceChildren();
});
addEventListener("pageshow", ({ persisted }) => persisted && !document.body && location.reload());
addEventListener("DOMContentLoaded", prepare);
