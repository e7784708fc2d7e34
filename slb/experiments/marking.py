"""`slb.course.marking`, under the name that students' saved notebooks import it by."""

import sys

from slb.course import marking

sys.modules[__name__] = marking
