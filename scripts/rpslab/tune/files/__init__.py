"""Reading users' settings. Nothing here runs a file or changes a machine."""

from rpslab.tune.files.directives import Directive, sysctl_path
from rpslab.tune.files.reading import TuningFile, read_tuning_files

__all__ = ["Directive", "TuningFile", "read_tuning_files", "sysctl_path"]
