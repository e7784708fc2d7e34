"""Which positions of a slider are printed: those that the text after it discusses."""

from bs4 import Tag

# By page and slider label. With two sliders, join their labels, and their values, with " / ".
POSITIONS = {
    ("primer", "m"): ["1,000"],
    ("01_model", "stickiness"): ["0.1", "0.33", "0.5"],
    ("02_observations", "likeness"): ["0", "0.95"],
    ("03_pairs", "steps"): ["1,000", "300,000"],
    ("04_arms", "place in the ranking"): ["1", "56"],
    ("04_arms", "level m"): ["0", "0.05"],
    ("05_bins", "first split / second split"): ["1.5 / 4.5", "0.5 / 2.25"],
    ("06_clusters", "groups"): ["2", "4", "12"],
    ("07_beliefs", "tracks played"): ["6", "7", "10"],
    ("08_exploration", "T₀"): ["128", "512", "8,192"],
    ("09_baselines", "switching rate"): ["0.333", "0.01", "0.001"],
    ("10_movielens", "contrast"): ["0", "10"],
    ("11_limit", "estimator"): ["Algorithm 1", "likelihood"],
    ("12_anytime", "horizon"): ["1,000", "30,000"],
    ("13_rivals", "belief"): ["0.5", "1"],
    ("14_fitting", "rounds"): ["0", "6", "12"],
    ("15_verdict", "rate"): ["0", "0.05", "0.5"],
    ("16_replay", "shuffled block"): ["10", "all"],
    ("18_from_nothing", "family"): ["trap", "classical"],
    ("19_square_root", "horizon"): ["100", "10,000"],
    ("17_decision", "mean reward of hits"): ["0.3", "0.55"],
    ("guarantees", "ε"): ["0.1", "0.001"],
}


def freeze(slider: Tag, page: str) -> None:
    """Replace a slider by some of its frames, each under its setting."""
    labels = [control["aria-label"] for control in slider.find_all("input")]
    frames = {frame.img["data-position"]: frame for frame in slider.find_all(class_="slb-figure")}
    if positions := POSITIONS.get((page, " / ".join(labels))):
        settings = [describe(labels, position.split(" / ")) for position in positions]
    else:
        settings = opening_and_far_end(frames)
    slider.clear()
    for setting in settings:
        if setting not in frames:
            raise ValueError(f'stills.py asks for "{setting}", but {page} has only {list(frames)}')
        frame = frames[setting]
        del frame.img["hidden"]
        frame["data-setting"] = setting
        slider.append(frame)


def describe(labels: list[str], values: list[str]) -> str:
    """A setting, as its frame's `data-position` gives it."""
    return ", ".join(f"{label}: {value}" for label, value in zip(labels, values, strict=True))


def opening_and_far_end(frames: dict[str, Tag]) -> list[str]:
    """For a slider that is not listed. Its opening frame gives nothing away."""
    settings = list(frames)
    opening = next(k for k, frame in enumerate(frames.values()) if not frame.img.has_attr("hidden"))
    if opening < min(0.6 * len(frames), len(frames) - 1):
        return [settings[opening], settings[-1]]
    return [settings[0], settings[opening]]
