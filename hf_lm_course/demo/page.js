// What runs in the visitor's browser. It keeps her token and her inputs, and asks for the pictures that are in view.
const lm = (() => {
  const STORE = "hf_lm_course";
  const AN_HOUR = 3600 * 1000;
  const POLLING_PAUSE = 1000;
  const RETRYING_PAUSE = 3000;
  const SLOW_POLLING_PAUSE = 10000;

  // After an hour unused, the server has deleted her work, and only her language is kept here.
  function load() {
    let stored = {};
    try {
      stored = JSON.parse(localStorage.getItem(STORE)) ?? {};
    } catch {} // a browser may forbid storage: the page then works until it is reloaded
    if (Date.now() - stored.usedAt < AN_HOUR) return stored;
    const bytes = [...crypto.getRandomValues(new Uint8Array(16))];
    const token = bytes.map(byte => byte.toString(16).padStart(2, "0")).join("");
    const language = stored.language ?? (navigator.language.startsWith("fr") ? "fr" : "en");
    return { token, language, values: {}, tabs: {} };
  }

  const kept = load();
  const valuesOnArrival = { ...kept.values };
  const panels = {};
  let isReady = false;
  let shelf = null; // the version of the models that the pickers show

  // She may have several pages open. Each takes over what the others store, so that none writes back what is stale.
  addEventListener("storage", ({ key, newValue }) => {
    if (key === STORE && newValue) Object.assign(kept, JSON.parse(newValue));
  });

  function save() {
    kept.usedAt = Date.now();
    try {
      localStorage.setItem(STORE, JSON.stringify(kept));
    } catch {}
  }

  function panel(name) {
    return (panels[name] ??= { asked: 0, answered: 0, isOutdated: true, isQuiet: false, timer: null });
  }

  // An answer to an earlier question is marked, until the new one comes.
  function mark(output) {
    const state = panel(output.id);
    const isWaiting = state.isOutdated || state.timer !== null || state.answered !== state.asked;
    const busy = String(isWaiting && !state.isQuiet);
    if (output.getAttribute("aria-busy") !== busy) output.setAttribute("aria-busy", busy);
  }

  function read(output) {
    const state = panel(output.id);
    const stamp = output.querySelector(".stamp")?.dataset;
    if (!stamp || Number(stamp.question) === state.answered) return;
    state.answered = Number(stamp.question);
    if (stamp.shelf !== shelf) {
      synchronise();
      // A new model of hers may have the name of the one that it replaces.
      for (const name in panels) panels[name].isOutdated ||= shelf !== null && name !== output.id;
    }
    shelf = stamp.shelf;
    if (state.answered === state.asked && state.timer === null) {
      state.isQuiet = false;
      if ("again" in stamp) outdate(output.id, POLLING_PAUSE, true);
      else if (output.querySelector(".coming")) outdate(output.id, SLOW_POLLING_PAUSE, true);
    }
  }

  function update() {
    for (const output of document.querySelectorAll(".block.answer")) {
      const state = panel(output.id);
      const button = document.getElementById(`ask-${output.id}`);
      read(output);
      if (isReady && state.isOutdated && output.offsetParent && button) {
        state.isOutdated = false;
        button.click();
      }
      mark(output);
    }
  }

  function outdate(name, pause = 0, isQuiet = false) {
    const state = panel(name);
    clearTimeout(state.timer);
    state.isQuiet = isQuiet;
    state.isOutdated = false;
    state.timer = setTimeout(() => {
      state.timer = null;
      state.isOutdated = true;
      update();
    }, pause);
    update();
  }

  function synchronise() {
    isReady = false;
    document.getElementById("synchronise").click();
  }

  function setLanguage(language) {
    kept.language = document.documentElement.lang = language;
    save();
    synchronise();
    Object.keys(panels).forEach(name => outdate(name));
  }

  // Gradio draws a tab only once it is opened, so the tabs inside it are restored as they appear.
  function restoreTabs() {
    for (const tabs of document.querySelectorAll(".tabs[id]:not([data-restored])")) {
      if (!tabs.querySelector("[role=tab]")) continue;
      tabs.dataset.restored = "";
      tabs.querySelector(`[role=tab][data-tab-id="${kept.tabs[tabs.id]}"]`)?.click();
    }
  }

  document.addEventListener("click", ({ target }) => {
    const { language, open } = target.closest("[data-language], [data-open]")?.dataset ?? {};
    if (language) setLanguage(language);
    if (open) {
      const tab = document.querySelector(`[role=tab][data-tab-id="${open}"]`);
      tab.click();
      tab.focus();
    }
    const tab = target.closest("[role=tab]");
    if (tab) {
      kept.tabs[tab.closest(".tabs").id] = tab.dataset.tabId;
      save();
    }
  });

  const sender = () => ({ token: kept.token, language: kept.language });

  return {
    sender,
    outdate,
    synchronise,
    recall: key => kept.values[key] ?? null,
    restore: (keys, values) => keys.map((key, index) => valuesOnArrival[key] ?? values[index]),
    retry: name => outdate(name, RETRYING_PAUSE),
    start() {
      setLanguage(kept.language);
      const watcher = new MutationObserver(() => {
        restoreTabs();
        update();
      });
      watcher.observe(document.body, { childList: true, subtree: true, attributeFilter: ["style", "data-question"] });
      setInterval(() => isReady || synchronise(), RETRYING_PAUSE); // after a request that was lost
      addEventListener("online", () => setLanguage(kept.language));
    },
    synchronised() {
      isReady = true;
      restoreTabs();
      update();
    },
    remember(key, value) {
      kept.values[key] = value;
      save();
    },
    asking(name) {
      const state = panel(name);
      clearTimeout(state.timer);
      Object.assign(state, { asked: state.asked + 1, isOutdated: false, timer: null });
      save();
      update();
      return { ...sender(), question: state.asked };
    },
    forget() {
      localStorage.removeItem(STORE);
      location.reload();
    },
  };
})();
window.lm = lm;
