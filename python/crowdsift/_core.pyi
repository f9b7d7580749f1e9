from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Texts: TypeAlias = tuple[NDArray[np.int64], NDArray[np.uint8]]
_Codes: TypeAlias = NDArray[np.uint32]
_Floats: TypeAlias = NDArray[np.float64]

VERSION: str

class RowError(ValueError): ...
class TaskError(ValueError): ...
