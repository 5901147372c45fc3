"""Reading users' sysctl files and TuneD profiles. Nothing here runs a file or touches a machine."""

from rpslab.tune.files.directives import Directive, sysctl_path
from rpslab.tune.files.reading import TuningFile, read_tuning_file

__all__ = ["Directive", "TuningFile", "read_tuning_file", "sysctl_path"]
