"""Poll a MetaTrader 5 terminal, and print the orders that a saved model wants. It sends none.

python examples/metatrader_loop.py eurusd.safetensors EURUSD H1

It needs Windows, a running terminal and `pip install MetaTrader5`. Stop it with Ctrl-C; the next
start goes on from the file that it keeps beside the model.
"""

import sys
import time
from pathlib import Path

import MetaTrader5 as mt5

import neurotrade as nt

HISTORY = 5_000  # bars: for the warm-up, and for those that were missed while it was stopped

saved, symbol, timeframe = Path(sys.argv[1]), sys.argv[2], getattr(mt5, f"TIMEFRAME_{sys.argv[3]}")
state = saved.with_suffix(f".{symbol}.live")
resumed = state.exists() and state.stat().st_mtime >= saved.stat().st_mtime  # not a newer model
live = nt.load(state) if resumed else nt.load(saved).stream()

if not (mt5.initialize() and mt5.symbol_select(symbol)):
    sys.exit(f"MetaTrader 5 is not ready: {mt5.last_error()}")
try:
    while True:
        rates = mt5.copy_rates_from_pos(symbol, timeframe, 0, HISTORY)
        account = nt.Account.from_mt5(mt5.account_info(), mt5.positions_get(symbol=symbol))
        if decision := live.update_rates(rates, account):
            for request in decision.orders(account, mt5.symbol_info(symbol)):
                print(request, flush=True)  # to trade: mt5.order_send(request), and check retcode
            live.save(state)
        time.sleep(1)
except KeyboardInterrupt:
    pass
finally:
    mt5.shutdown()
