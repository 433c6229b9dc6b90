"""A trained model as a file for MetaTrader: ONNX, or an MQL5 include file."""
