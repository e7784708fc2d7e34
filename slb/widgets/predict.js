// <slb-verdict>: takes the reader's choice, remembers it, and says whether it was right.
// It comes last in its question, so the buttons exist by the time that it is connected.
if (!customElements.get("slb-verdict")) {
  customElements.define("slb-verdict", class extends HTMLElement {
    connectedCallback() {
      if (this.firstChild) return;
      const question = this.parentNode;
      const buttons = [...question.querySelectorAll("button")];
      const key = `slb-predict-${question.dataset.key}`;
      this.innerHTML = `<div><span role="status"></span>
        <span class="slb-caveat">That is with the book's settings.</span>
        <span class="slb-unmarked">You have changed the settings, so the book's answer may not
        apply. Compare your choice with the figure.</span></div>
        <button type="button">Try again</button>`;
      const [status, again] = this.querySelectorAll("[role=status], button");

      // `chosen` is a button, or undefined while the question is open.
      function show(chosen) {
        question.toggleAttribute("data-chosen", Boolean(chosen));
        buttons.forEach((button) => { button.ariaPressed = button === chosen; });
        status.textContent = chosen?.dataset.verdict ?? "";
      }

      function choose(chosen) {
        show(chosen);
        try {
          localStorage.setItem(key, buttons.indexOf(chosen));
        } catch {} // the browser refuses storage, so the choice lasts until a reload
      }

      for (const button of buttons) {
        button.onclick = () => { if (!question.hasAttribute("data-chosen")) choose(button); };
      }
      again.onclick = () => { choose(undefined); buttons[0].focus(); };
      try {
        show(buttons[localStorage.getItem(key)]);
      } catch {} // as above
    }
  });
}
