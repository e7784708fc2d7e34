// Where MathJax breaks a formula that is too wide, and how it sets the lines.
// Sphinx writes the settings of _config.yml before this script, and MathJax reads them after it.
if (window.MathJax) {
  const insideBrackets = (node) => {
    let line = node;
    while (!line.isKind("math") && !line.isKind("mtd")) line = line.parent;
    let before = "";
    let reached = false;
    line.walkTree((other) => {
      reached ||= other === node;
      if (other.isToken && !reached) before += other.getText();
    });
    const count = (pattern) => before.match(pattern)?.length ?? 0;
    return count(/[([{]/g) > count(/[)\]}]/g) || count(/[|‖∥]/g) % 2 === 1;
  };

  // The break with the least penalty is taken. A place that has none here is a last resort.
  const penaltyBefore = (wrapper) => {
    const { node } = wrapper;
    const { REL, BIN } = MathJax._.core.MmlTree.MmlNode.TEXCLASS;
    if (insideBrackets(node)) return null;
    if (node.isKind("mspace") && wrapper.getBBox().w >= 1) return 1; // \quad or wider
    if (node.texClass === REL) return 2;
    if (node.texClass === BIN && ["+", "−"].includes(node.getText?.())) return 3;
    return null;
  };
  const LAST_RESORT = 100_000; // added to MathJax's own penalty; a million forbids a break

  // A numbered formula is a table, whose cell would centre its lines.
  const alignLeft = ({ data }) => {
    for (const row of data.getList("mlabeledtr")) {
      row.parent.attributes.set("columnalign", "left");
      data.root.setInheritedAttributes({}, true, 0, false); // passes that on to the lines
    }
  };

  // The browser breaks a formula within a sentence, at any operator or space that allows it.
  // Allow only a relation, + or −, or a wide space, so that a product stays on one line.
  const keepTermsWhole = ({ math, data }) => {
    if (math.display) return;
    const { REL } = MathJax._.core.MmlTree.MmlNode.TEXCLASS;
    const separates = (place) => (place.isKind("mspace")
      ? parseFloat(place.attributes.get("width")) >= 1
      : place.texClass === REL || ["+", "−"].includes(place.getText()));
    for (const place of [...data.getList("mo"), ...data.getList("mspace")]) {
      if (insideBrackets(place) || !separates(place)) place.attributes.set("linebreak", "nobreak");
    }
  };

  // MathJax keeps room for an equation's number on both sides of a centred formula.
  const phone = matchMedia("screen and (max-width: 600px)");
  const align = () => {
    MathJax.startup.output.options.displayAlign = phone.matches ? "left" : "center";
  };

  MathJax.tex = { postFilters: [alignLeft, keepTermsWhole] };
  MathJax.startup = {
    ready() {
      class LinebreakVisitor extends MathJax._.output.common.LinebreakVisitor.LinebreakVisitor {
        pushBreak(wrapper, penalty, ...rest) {
          super.pushBreak(wrapper, penaltyBefore(wrapper) ?? penalty + LAST_RESORT, ...rest);
        }
      }
      MathJax.config.chtml.linebreaks = { LinebreakVisitor };
      MathJax.startup.defaultReady();
      align();
      phone.addEventListener("change", align);
    },
  };
}
