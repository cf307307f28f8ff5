// Models of the chip's cells that a board top instantiates. They model logic, not timing.

module SB_IO #(parameter PIN_TYPE = 0, PULLUP = 0, IO_STANDARD = "") (
    inout PACKAGE_PIN, input CLOCK_ENABLE, input OUTPUT_ENABLE, input D_OUT_0, output D_IN_0);
  assign D_IN_0 = PACKAGE_PIN;
  if (PIN_TYPE[5:2] != 0) assign PACKAGE_PIN = D_OUT_0;
endmodule

module SB_GB_IO #(parameter PIN_TYPE = 0, PULLUP = 0, IO_STANDARD = "") (
    inout PACKAGE_PIN, output GLOBAL_BUFFER_OUTPUT);
  assign GLOBAL_BUFFER_OUTPUT = PACKAGE_PIN;
endmodule

module IB (input I, output O);
  assign O = I;
endmodule

module OBZ (input I, input T, output O);
  assign O = T ? 1'bz : I;
endmodule

module IBUF (input I, output O);
  assign O = I;
endmodule

module TBUF (input I, input OEN, output O);
  assign O = OEN ? 1'bz : I;
endmodule

// A PLL passes its input through, so a bench drives the oscillator's pin at the PLL's output rate.
module raspwire_pll (input source, output clock, output locked);
  reg [3:0] settling = 0;
  always @(posedge source) settling <= {settling[2:0], 1'b1};
  assign clock = source;
  assign locked = settling[3];
endmodule

module SB_PLL40_PAD #(parameter FEEDBACK_PATH = "", DIVR = 0, DIVF = 0, DIVQ = 0, FILTER_RANGE = 0) (
    input PACKAGEPIN, input RESETB, input BYPASS, output PLLOUTGLOBAL, output LOCK);
  raspwire_pll pll (PACKAGEPIN, PLLOUTGLOBAL, LOCK);
endmodule

module SB_PLL40_CORE #(parameter FEEDBACK_PATH = "", DIVR = 0, DIVF = 0, DIVQ = 0, FILTER_RANGE = 0) (
    input REFERENCECLK, input RESETB, input BYPASS, output PLLOUTGLOBAL, output LOCK);
  raspwire_pll pll (REFERENCECLK, PLLOUTGLOBAL, LOCK);
endmodule

module EHXPLLL #(parameter CLKI_DIV = 0, CLKFB_DIV = 0, FEEDBK_PATH = "",
    CLKOP_ENABLE = "", CLKOP_DIV = 0, CLKOP_CPHASE = 0,
    CLKOS_ENABLE = "", CLKOS_DIV = 0, CLKOS_CPHASE = 0) (
    input RST, input STDBY, input CLKI, input CLKFB, output CLKOP, output CLKOS, output LOCK);
  raspwire_pll pll (CLKI, CLKOS, LOCK);
  assign CLKOP = 0;
endmodule

module rPLL #(parameter DEVICE = "", FCLKIN = "", IDIV_SEL = 0, FBDIV_SEL = 0, ODIV_SEL = 0) (
    input CLKIN, input CLKFB, input RESET, input RESET_P, input [5:0] FBDSEL, IDSEL, ODSEL,
    input [3:0] PSDA, DUTYDA, FDLY, output CLKOUT, output LOCK);
  raspwire_pll pll (CLKIN, CLKOUT, LOCK);
endmodule
