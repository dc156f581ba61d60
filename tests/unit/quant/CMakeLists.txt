ingot_test(quant SOURCES quant_test.cpp USES quant)
