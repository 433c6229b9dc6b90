// An MLP advisor, exported by neurotrade. This file has not been run in a MetaTrader terminal.
{% if model.training %}
// Trained on {{ model.training.symbol | quoted }} {{ model.training.timeframe | timeframe }}, {{ model.training.start | time }} to {{ model.training.end | time }}.
{% if model.training.clock %}
// The model expects the clock of bars read with {{ model.training.clock | quoted }}.
{% endif %}
{% endif %}
//
// The indicators, which CopyBuffer reads from buffer 0:
//   iStochastic(_Symbol, _Period, {{ model.stochastic[0] }}, 3, {{ model.stochastic[1] }}, MODE_SMA, STO_LOWHIGH)
//   iRSI(_Symbol, _Period, {{ model.rsi_period }}, PRICE_{{ model.rsi_price | upper }})

const int {{ name }}Window = {{ model.window }};
const double {{ name }}Threshold = {{ model.threshold }};
const double {{ name }}Lot = {{ order.lots }};
// In points{% if model.training %} of prices with {{ model.training.digits }} decimals{% endif %}; 0 is none.
const double {{ name }}StopLoss = {{ order.stop_loss or 0.0 }};
const double {{ name }}TakeProfit = {{ order.take_profit or 0.0 }};

// From the inputs to the output.
int {{ name }}Layers[] = { {{ model.layers | join(", ") }} };

// Layer by layer, neuron by neuron: the bias, then one weight for each input.
double {{ name }}Weights[] = {
{% for row in model.weights.tolist() | batch(4) %}
   {{ row | join(", ") }}{{ "" if loop.last else "," }}
{% endfor %}
};

// Of the Stochastic, the RSI and then each feature, which become (value - centre) / reach.
double {{ name }}Centre[] = { {{ centre | join(", ") }} };
double {{ name }}Reach[] = { {{ reach | join(", ") }} };

// The network's output. Each array holds the last {{ model.window }} closed bars, oldest first, as
// CopyRates and CopyBuffer give them from position 1.
{% if model.chosen %}
// `features` has, bar after bar: {{ model.chosen | map("string") | list | quoted }}.
{% endif %}
double {{ name }}Output(const MqlRates &rates[], const double &stochastic[], const double &rsi[]{{ ", const double &features[]" if model.chosen }})
{
   double highest = rates[0].high, lowest = rates[0].low;
   for (int bar = 1; bar < {{ name }}Window; bar++)
   {
      highest = MathMax(highest, rates[bar].high);
      lowest = MathMin(lowest, rates[bar].low);
   }
   double middle = (highest + lowest) / 2;
   double scale = highest > lowest ? 2 / (highest - lowest) : 0.0;

   double values[{{ model.layers | max }}], outputs[{{ model.layers | max }}];
   int count = 0;
   for (int bar = 0; bar < {{ name }}Window; bar++)
   {
      values[count++] = (rates[bar].high - middle) * scale;
      values[count++] = (rates[bar].low - middle) * scale;
      values[count++] = (rates[bar].open - middle) * scale;
      values[count++] = (rates[bar].close - middle) * scale;
      values[count++] = (stochastic[bar] - {{ name }}Centre[0]) / {{ name }}Reach[0];
      values[count++] = (rsi[bar] - {{ name }}Centre[1]) / {{ name }}Reach[1];
{% if model.chosen %}
      for (int k = 0; k < {{ model.chosen | length }}; k++)
         values[count++] = (features[bar * {{ model.chosen | length }} + k] - {{ name }}Centre[k + 2]) / {{ name }}Reach[k + 2];
{% endif %}
   }
   for (int i = 0; i < count; i++)
      values[i] = MathMax(-1.0, MathMin(1.0, values[i]));

   int weight = 0;
   for (int layer = 1; layer < {{ model.layers | length }}; layer++)
   {
      for (int neuron = 0; neuron < {{ name }}Layers[layer]; neuron++)
      {
         double sum = {{ name }}Weights[weight++];
         for (int i = 0; i < {{ name }}Layers[layer - 1]; i++)
            sum += {{ name }}Weights[weight++] * values[i];
         outputs[neuron] = MathTanh(sum / 2);
      }
      for (int neuron = 0; neuron < {{ name }}Layers[layer]; neuron++)
         values[neuron] = outputs[neuron];
   }
   return values[0];
}

// The side to hold in the bar that opens in `hour`: +1 long, -1 short or 0 flat. `last` is what
// this gave for the bar before.
int {{ name }}Side(double output, int hour, int last)
{
   if (!(hour >= {{ hours[0] }} {{ "&&" if hours[0] < hours[1] else "||" }} hour < {{ hours[1] }}))
      return 0;
   return output > {{ name }}Threshold ? 1 : output < -{{ name }}Threshold ? -1 : last;
}
