"""The stated limits. Each limit is checked before any memory is allocated."""

MAX_BARS = 20_000_000
MAX_FILE_BYTES = 4 * 2**30  # unpacked
MAX_TICKS = 500_000_000  # 25 bytes each
MAX_TICK_FILE_BYTES = 64 * 2**30  # unpacked
MAX_DOCUMENT_BYTES = 2**29  # of a workbook or JSON, unpacked; they are parsed whole
MAX_COLUMNS = 1_000  # in a file of bars
MAX_PARAMETERS = 500_000_000
MAX_MEMBERS = 100_000  # of a fleet
MAX_POPULATION_BYTES = 2**30
MAX_ARRAY_VALUES = 2**31 - 1  # of one array of a batch, so that a device can index it with 32 bits
MAX_ADVISOR_INPUT_BYTES = 4 * 2**30
MAX_OPENCL_LAYER = 1024  # of the advisor; a work-item holds the values of two layers
MAX_OPENCL_ITEMS = 2 * 10**9  # kernels number floats and work-items with 32-bit integers
MAX_OPENCL_HEAD_SIZE = 1024  # step by step, where a work-item keeps a head in private memory
MAX_REPORT_DEALS = 1_000_000  # in an imported report
MAX_REPORT_BYTES = 2**30  # unpacked
MAX_PASSES = 10_000_000
MAX_TRIALS = 100_000  # in one sweep
MAX_PAIRS = 1_000_000  # in a list of preferences
MAX_PAIR_FILE_BYTES = 2**26
MAX_ENVIRONMENTS = 1_000_000  # in one vector
MAX_REMEMBERED_STEPS = 100_000  # of an agent; the size of its file does not limit this memory
