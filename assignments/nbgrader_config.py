import sys
from pathlib import Path

c = get_config()  # noqa: F821

c.CourseDirectory.course_id = "switching-latent-bandits"

# Seconds for each cell. The first to use slb also compiles its loops.
c.Execute.timeout = 60

# Importing grading/ checks the course's folder, and lets nbgrader find its tools.
sys.path.append(str(Path(__file__).resolve().parent))
import grading  # noqa: E402, F401

# nbgrader's usual steps, with three of our own from grading/.
c.Autograde.sanitize_preprocessors = [
    "grading.cells.Restore",
    "nbgrader.preprocessors.OverwriteKernelspec",
    "nbgrader.preprocessors.OverwriteCells",
    "nbgrader.preprocessors.CheckCellMetadata",
]
c.Autograde.autograde_preprocessors = [
    "grading.running.Run",
    "nbgrader.preprocessors.LimitOutput",
    "nbgrader.preprocessors.SaveAutoGrades",
    "nbgrader.preprocessors.AssignLatePenalties",
]
c.GenerateFeedback.preprocessors = [
    "grading.feedback.ShowMarks",
    "nbconvert.preprocessors.CSSHTMLHeaderPreprocessor",
]
