"""What makes the book's notebooks interactive, in JupyterLab and on the published page alike."""

from slb.widgets.checks import claims
from slb.widgets.exercises import your_turn
from slb.widgets.explorables import explorable
from slb.widgets.game import play
from slb.widgets.reveal import ask, solution
from slb.widgets.sliders import Slider, explore

__all__ = ["Slider", "ask", "claims", "explorable", "explore", "play", "solution", "your_turn"]
