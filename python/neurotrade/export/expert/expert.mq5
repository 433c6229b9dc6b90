// {{ title }}, exported by neurotrade.
// Trained on {{ training.symbol | quoted if training.symbol else "bars of" }} {{ training.timeframe | timeframe }}, {{ training.start | time }} to {{ training.end | time }}.
{% if training.clock %}
// The model expects the clock of bars read with {{ training.clock | quoted }}.
{% endif %}
//
// On the first tick of each bar, the model decides on the bar that has closed. This file needs no DLL
// and no other file. neurotrade tests such files as C++ with a simulated terminal, not in MetaTrader.
// So run this file in the Strategy Tester and on a demo account first.
{% if own_columns %}
//
// The model needs columns of your own. Search this file for FILL IN.
{% endif %}
#property version "1.00"
#property description "{{ title }}, exported by neurotrade"

{% if not agent %}
input double Lot = {{ lot }}; // Volume in lots, unless Risk is set
{% endif %}
input double Risk = {{ risk }}; // Share of the equity to lose at the stop, such as 0.01
input double StopLoss = {{ stop_loss[0] }}; // Stop loss in points or ATRs; 0 for {{ "the agent's own" if agent else "none" }}
input int StopLossAtrBars = {{ stop_loss[1] }}; // Period of that ATR; 0 for points of {{ training.digits }} decimals
input double TakeProfit = {{ take_profit[0] }}; // Take profit in points or ATRs; 0 for {{ "the agent's own" if agent else "none" }}
input int TakeProfitAtrBars = {{ take_profit[1] }}; // Period of that ATR; 0 for points of {{ training.digits }} decimals
input long Magic = {{ magic }}; // Magic number, which marks its positions
input string TradedSymbol = "{{ symbol }}"; // Your broker's name for the model's symbol
input double ClockShift = 0.0; // Hours to add to the chart's times for the model
input int HistoryBars = {{ history_bars }}; // Closed bars to warm up on
input int LargestSpread = 0; // Widest spread to enter at, in points; 0 for no limit
input int Slippage = 10; // Slippage to accept, in points
input bool AllowRealAccount = false; // Trade on a real account too

#define TIMEFRAME {{ training.timeframe }} // in seconds
#define MODEL_DIGITS {{ training.digits }}
#define IS_AGENT {{ "true" if agent else "false" }}
#define WINDOW {{ program.window }} // the bars that the model sees at once
#define MEMBERS {{ members | length }}
#define OUTPUTS {{ outputs }} // of each member
#define MODEL_BARS {{ model_bars }} // of the warm-up, the last so many go through the model too
#define W {{ program.memory }} // where Memory has its copy of Weights
#define NO_VALUE DBL_MAX // of a feature in its warm-up
{% if own_columns %}
#define NOT_FILLED_IN (-DBL_MAX)
{% endif %}
#define FAR 1e15
{% for function in functions %}
#define F_{{ function.name }} {{ function.value }}
{% endfor %}

double Value[{{ features.count }}]; // a bar's time, open, high, low, close and volume, then the features' steps
double Memory[]; // what the features keep, the model's values, and the weights
double Output[{{ outputs * members | length }}];
// What each member wants to hold: signed lots{{ "" if agent else ", of which only the sign counts" }}, and stops in points.
double Lots[MEMBERS];
double Losses[MEMBERS];
double Profits[MEMBERS];
{% if members | length > 1 %}
int VotedSide = 0;
{% endif %}
int BarsTaken = 0;
datetime CurrentBar = 0; // the bar that is not closed yet

int TargetSide = 0; // +1 long, -1 short or 0 flat
double TargetLots = 0;
double TargetLoss = 0; // in the chart's points; 0 for none
double TargetProfit = 0;
datetime TargetSince = 0;
bool TargetIsNew = false; // until it is reached. A position that is stopped later stays closed

double BidPoints = 0;
double AskPoints = 0;
double TickPoints = 1;
double LotStep = 1;
uint Retcode = 0; // the answer to the last order
datetime NextTry = 0;
long EntrySteps = 0; // the volume that the last entry was to reach
long AwaitedSteps = 0; // the net volume once the last order has filled
datetime AwaitedUntil = 0;
string LastMessage = "";

{% for name in own_columns %}
// FILL IN: the column {{ name | quoted }}
// Return its value for the closed bar that opened at `time`, computed exactly as for the training,
// or NO_VALUE during its warm-up. Use nothing that came after that bar's close.
double OwnColumn{{ loop.index }}(datetime time)
{
   return NOT_FILLED_IN;
}

{% endfor %}
//--- Events

int OnInit()
{
   string refusal = WhyNotHere();
   if (refusal == "")
      refusal = SelfCheck();
   if (refusal != "")
   {
      Alert(refusal);
      return INIT_FAILED;
   }
   Print("The self-check has passed.");
   ResetModel();
   CurrentBar = 0;
   EntrySteps = 0;
   TargetSide = 0;
   TargetIsNew = true;
   return INIT_SUCCEEDED;
}

void OnTick()
{
   bool isNew = CurrentBar == 0 || iTime(_Symbol, _Period, 0) != CurrentBar;
   if (isNew && !TakeClosedBars())
      Tell("The chart's bars are not ready, so there is no decision yet.");
   else if (IsAccountAllowed())
      PursueTarget();
   else
      Tell("This is a real account, and AllowRealAccount is not set.");
}

// The reason not to trade here. It is empty if the chart, the account and the inputs suit the model.
string WhyNotHere()
{
   if (PeriodSeconds(_Period) != TIMEFRAME)
      return "The model was trained on {{ training.timeframe | timeframe }}. Put it on a chart of that timeframe.";
   if (!IsTradedSymbol())
      return "The model is for '" + TradedSymbol + "', not " + _Symbol +
             ". If that is your broker's name for its symbol, enter it as TradedSymbol.";
   if (_Digits > MODEL_DIGITS + 2 || _Digits < MODEL_DIGITS - 2)
      return "The model was trained on prices with {{ training.digits }} decimals. Train it on this broker's bars.";
   if (!IsAccountAllowed())
      return "This is a real account. To trade on it, set AllowRealAccount.";
   if (Risk < 0 || Risk > 0.25)
      return "Risk is a share of the equity, at most 0.25. For 1%, enter 0.01.";
{% if not agent %}
   if (Risk > 0 ? StopLoss == 0 : Lot <= 0)
      return "Give a Lot, or a Risk together with a StopLoss.";
{% endif %}
   if (StopLoss < 0 || StopLossAtrBars < 0 || TakeProfit < 0 || TakeProfitAtrBars < 0 || Slippage < 0)
      return "The stops, their periods and the Slippage cannot be negative.";
   if (Magic <= 0)
      return "Magic must be above 0, since 0 marks the positions that are opened by hand.";
   if (HistoryBars < {{ least_bars }})
      return "HistoryBars must be at least {{ least_bars }}.";
{% for name in own_columns %}
   if (OwnColumn{{ loop.index }}(iTime(_Symbol, _Period, 1)) == NOT_FILLED_IN)
      return "The model needs a column of your own. Fill in OwnColumn{{ loop.index }} in MetaEditor.";
{% endfor %}
   return "";
}

// Brokers add to a name, as in EURUSDm, EURUSD.pro and #AAPL. But EURUSDT is another symbol.
bool IsTradedSymbol()
{
   string name = " " + _Symbol + " ";
   int place = TradedSymbol == "" ? -1 : StringFind(name, TradedSymbol);
   if (place < 1)
      return false;
   string capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
   return StringFind(capitals, StringSubstr(name, place - 1, 1)) < 0 &&
          StringFind(capitals, StringSubstr(name, place + StringLen(TradedSymbol), 1)) < 0;
}

bool IsAccountAllowed()
{
   return AllowRealAccount || MQLInfoInteger(MQL_TESTER) != 0 ||
          AccountInfoInteger(ACCOUNT_TRADE_MODE) != ACCOUNT_TRADE_MODE_REAL;
}

// Takes the bars that have closed since the last call, or at first the history, and sets the
// target. False while the terminal cannot give them.
bool TakeClosedBars()
{
   if (MQLInfoInteger(MQL_TESTER) == 0 && SeriesInfoInteger(_Symbol, _Period, SERIES_SYNCHRONIZED) == 0)
      return false;
   int unseen = CurrentBar == 0 ? HistoryBars : iBarShift(_Symbol, _Period, CurrentBar);
   int count = unseen + 1;
   count = (int)MathMax(count, MathMax(StopLossAtrBars, TakeProfitAtrBars) + 2);
   count = (int)MathMin(count, Bars(_Symbol, _Period));
   if (MQLInfoInteger(MQL_TESTER) == 0)
      count = (int)MathMin(count, TerminalInfoInteger(TERMINAL_MAXBARS));
   MqlRates rates[];
   if (unseen < 1 || count < 2 || CopyRates(_Symbol, _Period, 0, count, rates) != count)
      return false;
   if (rates[count - 1].time <= CurrentBar || (CurrentBar != 0 && rates[0].time > CurrentBar))
      return false;
   if (CurrentBar == 0)
   {
{% if week_ends %}
      double hours = HoursOffTheClock(rates, {{ week_ends }});
      if (hours != 0)
      {
         Alert("The chart is on another clock than the training bars. Set ClockShift to " +
               DoubleToString(ClockShift - hours, 1) + ", or train on this broker's bars.");
         ExpertRemove();
         return false;
      }
{% endif %}
      Print("Warming up on " + IntegerToString(count - 1) + " bars.");
   }

   int leader = -1;
   for (int bar = 0; bar < count - 1; bar++)
   {
      if (rates[bar].time < CurrentBar)
         continue;
      Value[0] = ModelTime(rates[bar].time);
{% for price in ("open", "high", "low", "close") %}
      Value[{{ loop.index }}] = {{ "rates[bar].%s" % price if training.price_scale == 1 else "MathRound(rates[bar].%s * %r)" % (price, training.price_scale) }};
{% endfor %}
      Value[5] = (double)rates[bar].tick_volume;
{% for place in features.own_columns.values() %}
      Value[{{ place }}] = Checked(OwnColumn{{ loop.index }}(rates[bar].time));
{% endfor %}
      UpdateFeatures();
      if (bar < count - 1 - MODEL_BARS)
         continue;
      datetime next = rates[bar + 1].time;
{% if program.account is not none %}
      ObserveAccount({{ program.account }}, AccountInfoDouble(ACCOUNT_BALANCE), bar == count - 2, next);
{% endif %}
      RunModel();
      leader = ApplyRule(ModelTime(next));
      int side = leader < 0 ? 0 : SignOf(Lots[leader]);
      if (side != TargetSide || IS_AGENT)
      {
         TargetSince = next;
         TargetIsNew = true;
      }
      TargetSide = side;
   }
   CurrentBar = rates[count - 1].time;
   if (Output[0] == NO_VALUE)
      Tell("A feature has no value yet, so the model stays flat.");
   if (TargetIsNew && TargetSide != 0)
   {
      TargetLots = {{ "MathAbs(Lots[leader])" if agent else "Lot" }};
      TargetLoss = StopPoints(rates, StopLoss, StopLossAtrBars, Losses[leader]);
      TargetProfit = StopPoints(rates, TakeProfit, TakeProfitAtrBars, Profits[leader]);
      if (TargetLoss == NO_VALUE || TargetProfit == NO_VALUE)
         TargetSide = 0;
   }
   return true;
}

// A stop's distance in the chart's points, after the last closed bar. `own` is the model's.
double StopPoints(const MqlRates &rates[], double size, int period, double own)
{
   if (size == 0 || period == 0)
   {
      double points = (size > 0 ? size : own) * MathPow(10, _Digits - MODEL_DIGITS);
      return points > 0 ? MathMax(1.0, Nearest(points)) : 0.0;
   }
   int stop = ArraySize(rates) - 1;
   if (stop <= period)
      return NO_VALUE;
   double sum = 0;
   for (int bar = stop - period; bar < stop; bar++)
   {
      double before = rates[bar - 1].close;
      sum += PointsOf(MathMax(rates[bar].high, before) - MathMin(rates[bar].low, before));
   }
   double exact = sum * size / period;
   bool half = exact - MathFloor(exact) == 0.5; // which goes to the even number, as in the back-test
   return MathMax(1.0, half ? 2 * MathRound(exact / 2) : MathRound(exact));
}

double ModelTime(datetime time)
{
   return (double)(long)time + MathRound(3600 * ClockShift);
}

{% if own_columns %}
double Checked(double x)
{
   return MathIsValidNumber(x) && MathAbs(x) <= 1e18 ? x : NO_VALUE;
}

{% endif %}
int SignOf(double x)
{
   return x > 0 ? 1 : (x < 0 ? -1 : 0);
}

// Writes a message to the log, unless it repeats the last message.
void Tell(string message)
{
   if (message != LastMessage)
      Print(message);
   LastMessage = message;
}

//--- The model: features, then scaling, then a network, then a rule
// Whole numbers that are given to the functions are mostly places in Memory, and sizes.

{% for function in features.functions %}
// {{ function.comment }}
void {{ function.name }}()
{
{% for line in function.lines %}
   {{ line }}
{% endfor %}
}

{% endfor %}
{% for member in members %}
void RunMember{{ loop.index0 }}()
{
{% for line in member.lines %}
   {{ line }}
{% endfor %}
}

{% endfor %}
void RunModel()
{
   ArrayInitialize(Output, NO_VALUE);
{% for member in members %}
   RunMember{{ loop.index0 }}();
{% endfor %}
}

// Turns the outputs into a position for the bar that opens at `time`. Returns the member whose
// position is traded, or -1 for flat.
int ApplyRule(double time)
{
{% if members | selectattr("by_hour") | list %}
   int hour = (int)((long)time / 3600 % 24);
{% endif %}
{% for member in members %}
   if (Output[{{ loop.index0 * outputs }}] == NO_VALUE)
      Lots[{{ loop.index0 }}] = 0;
{% if member.rule %}
   else
      {{ member.rule }}
{% endif %}
{% endfor %}
{% if abstains %}
   return -1; // The training has found nothing that is worth trading.
{% else %}
   return {{ "Vote()" if members | length > 1 else "0" }};
{% endif %}
}

//--- Orders
{% include "expert/orders.mqh" %}

//--- The steps of features, networks and rules

{{ library }}
//--- Weights

const double Weights[] =
{
{% for line in program.weight_lines %}
   {{ line }}
{% endfor %}
   0
};

void ResetModel()
{
   ArrayResize(Memory, W + ArraySize(Weights));
   ArrayInitialize(Memory, 0);
   for (int i = 0; i < ArraySize(Weights); i++)
      Memory[W + i] = Weights[i];
   ArrayInitialize(Value, NO_VALUE);
   ArrayInitialize(Output, NO_VALUE);
   ArrayInitialize(Lots, 0);
   ArrayInitialize(Losses, 0);
   ArrayInitialize(Profits, 0);
{% if members | length > 1 %}
   VotedSide = 0;
{% endif %}
   BarsTaken = 0;
}

//--- The self-check

// Made-up bars, which are repeated: open, high, low and close in points, and the volume{{ ", then your columns" if own_columns else '' }}.
const double TestBars[] =
{
{% for row in check.bars %}
   {{ row }}{{ "" if loop.last else "," }}
{% endfor %}
};

// What neurotrade gave after each from number {{ check.first }} on: the outputs, the lots and the two stops.
const double TestResults[] =
{
{% for row in check.results %}
   {{ row }}{{ "" if loop.last else "," }}
{% endfor %}
};

// Returns an error message, or an empty text if this code computes the same as the model.
string SelfCheck()
{
   ResetModel();
   for (int bar = 0; bar < {{ check.first + check.results | length }}; bar++)
   {
      int row = bar % {{ check.bars | length }} * {{ 5 + own_columns | length }};
      double time = {{ check.start }}.0 + (double)bar * TIMEFRAME;
      Value[0] = time;
      for (int part = 0; part < 4; part++)
         Value[1 + part] = TestBars[row + part] / {{ check.points_per_price }}.0;
      Value[5] = TestBars[row + 4];
{% for place in features.own_columns.values() %}
      Value[{{ place }}] = TestBars[row + {{ 4 + loop.index }}];
{% endfor %}
      UpdateFeatures();
      if (bar < {{ check.first }})
         continue;
{% if program.account is not none %}
      ObserveAccount({{ program.account }}, 10000, false, 0);
{% endif %}
      RunModel();
      int results = (bar - {{ check.first }}) * (MEMBERS * OUTPUTS + 3);
      bool agrees = true;
      for (int i = 0; i < MEMBERS * OUTPUTS; i++)
      {
         double expected = TestResults[results + i];
         agrees = agrees && MathAbs(Output[i] - expected) <= {{ check.tolerance }};
         // So that rounding next to a threshold cannot fail the check of the rule.
         Output[i] = expected == NO_VALUE ? NO_VALUE : Single(expected);
      }
      results += MEMBERS * OUTPUTS;
      int leader = ApplyRule(time + TIMEFRAME);
      double lots = leader < 0 ? 0.0 : Lots[leader];
      agrees = agrees && MathAbs(lots - TestResults[results]) < 1e-9;
      if (lots != 0)
         agrees = agrees && Losses[leader] == TestResults[results + 1] &&
                  Profits[leader] == TestResults[results + 2];
      if (!agrees)
         return "The self-check has failed on test bar " + IntegerToString(bar) +
                ": this code does not compute what the model did, so it will not trade.";
   }
   return "";
}
