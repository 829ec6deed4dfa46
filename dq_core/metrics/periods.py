from dq_core.engines.periods import Every as Every
from dq_core.engines.periods import Periods as Periods
