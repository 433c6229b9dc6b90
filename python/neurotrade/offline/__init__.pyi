from .cwbc import CWBC as CWBC
from .oppo import OPPO as OPPO
from .trajectories import Trajectories as Trajectories
from .trajectories import Trajectory as Trajectory
