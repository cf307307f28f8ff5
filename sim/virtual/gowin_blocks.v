// Gowin's block RAMs and multipliers, of which Yosys has no model. These are raspwire's own
// models and not Gowin's. They model logic, not timing, and have only the modes that Yosys uses.

`define ROWS \
    INIT_RAM_00 = 0, INIT_RAM_01 = 0, INIT_RAM_02 = 0, INIT_RAM_03 = 0, INIT_RAM_04 = 0, \
    INIT_RAM_05 = 0, INIT_RAM_06 = 0, INIT_RAM_07 = 0, INIT_RAM_08 = 0, INIT_RAM_09 = 0, \
    INIT_RAM_0A = 0, INIT_RAM_0B = 0, INIT_RAM_0C = 0, INIT_RAM_0D = 0, INIT_RAM_0E = 0, \
    INIT_RAM_0F = 0, INIT_RAM_10 = 0, INIT_RAM_11 = 0, INIT_RAM_12 = 0, INIT_RAM_13 = 0, \
    INIT_RAM_14 = 0, INIT_RAM_15 = 0, INIT_RAM_16 = 0, INIT_RAM_17 = 0, INIT_RAM_18 = 0, \
    INIT_RAM_19 = 0, INIT_RAM_1A = 0, INIT_RAM_1B = 0, INIT_RAM_1C = 0, INIT_RAM_1D = 0, \
    INIT_RAM_1E = 0, INIT_RAM_1F = 0, INIT_RAM_20 = 0, INIT_RAM_21 = 0, INIT_RAM_22 = 0, \
    INIT_RAM_23 = 0, INIT_RAM_24 = 0, INIT_RAM_25 = 0, INIT_RAM_26 = 0, INIT_RAM_27 = 0, \
    INIT_RAM_28 = 0, INIT_RAM_29 = 0, INIT_RAM_2A = 0, INIT_RAM_2B = 0, INIT_RAM_2C = 0, \
    INIT_RAM_2D = 0, INIT_RAM_2E = 0, INIT_RAM_2F = 0, INIT_RAM_30 = 0, INIT_RAM_31 = 0, \
    INIT_RAM_32 = 0, INIT_RAM_33 = 0, INIT_RAM_34 = 0, INIT_RAM_35 = 0, INIT_RAM_36 = 0, \
    INIT_RAM_37 = 0, INIT_RAM_38 = 0, INIT_RAM_39 = 0, INIT_RAM_3A = 0, INIT_RAM_3B = 0, \
    INIT_RAM_3C = 0, INIT_RAM_3D = 0, INIT_RAM_3E = 0, INIT_RAM_3F = 0
`define CONTENTS \
    {INIT_RAM_3F, INIT_RAM_3E, INIT_RAM_3D, INIT_RAM_3C, INIT_RAM_3B, INIT_RAM_3A, INIT_RAM_39, \
    INIT_RAM_38, INIT_RAM_37, INIT_RAM_36, INIT_RAM_35, INIT_RAM_34, INIT_RAM_33, INIT_RAM_32, \
    INIT_RAM_31, INIT_RAM_30, INIT_RAM_2F, INIT_RAM_2E, INIT_RAM_2D, INIT_RAM_2C, INIT_RAM_2B, \
    INIT_RAM_2A, INIT_RAM_29, INIT_RAM_28, INIT_RAM_27, INIT_RAM_26, INIT_RAM_25, INIT_RAM_24, \
    INIT_RAM_23, INIT_RAM_22, INIT_RAM_21, INIT_RAM_20, INIT_RAM_1F, INIT_RAM_1E, INIT_RAM_1D, \
    INIT_RAM_1C, INIT_RAM_1B, INIT_RAM_1A, INIT_RAM_19, INIT_RAM_18, INIT_RAM_17, INIT_RAM_16, \
    INIT_RAM_15, INIT_RAM_14, INIT_RAM_13, INIT_RAM_12, INIT_RAM_11, INIT_RAM_10, INIT_RAM_0F, \
    INIT_RAM_0E, INIT_RAM_0D, INIT_RAM_0C, INIT_RAM_0B, INIT_RAM_0A, INIT_RAM_09, INIT_RAM_08, \
    INIT_RAM_07, INIT_RAM_06, INIT_RAM_05, INIT_RAM_04, INIT_RAM_03, INIT_RAM_02, INIT_RAM_01, \
    INIT_RAM_00}

// Each kind comes with bytes of 8 bits and of 9.
`define TWO_PORTS(NAME, BYTE) \
module NAME #( \
    parameter BIT_WIDTH_0 = 2 * BYTE, WRITE_MODE0 = 0, READ_MODE0 = 0, BLK_SEL_0 = 0, \
    BIT_WIDTH_1 = 2 * BYTE, WRITE_MODE1 = 0, READ_MODE1 = 0, BLK_SEL_1 = 0, \
    parameter [39:0] RESET_MODE = "SYNC", parameter [32 * BYTE - 1:0] `ROWS) ( \
    input CLKA, CEA, OCEA, WREA, RESETA, CLKB, CEB, OCEB, WREB, RESETB, \
    input [2:0] BLKSELA, BLKSELB, input [13:0] ADA, ADB, \
    input [2 * BYTE - 1:0] DIA, DIB, output [2 * BYTE - 1:0] DOA, DOB); \
  wire [35:0] in_a = DIA, in_b = DIB; \
  wire [35:0] out_a, out_b; \
  raspwire_block_ram #(BYTE, RESET_MODE == "ASYNC", BIT_WIDTH_0, WRITE_MODE0, READ_MODE0, \
      BIT_WIDTH_1, WRITE_MODE1, READ_MODE1, `CONTENTS) ram ( \
      CLKA, CEA && BLKSELA == BLK_SEL_0, WREA, OCEA, RESETA, ADA, in_a, out_a, \
      CLKB, CEB && BLKSELB == BLK_SEL_1, WREB, OCEB, RESETB, ADB, in_b, out_b); \
  assign DOA = out_a, DOB = out_b; \
endmodule

`define WRITE_AND_READ_PORTS(NAME, BYTE) \
module NAME #( \
    parameter BIT_WIDTH_0 = 4 * BYTE, BIT_WIDTH_1 = 4 * BYTE, READ_MODE = 0, \
    BLK_SEL_0 = 0, BLK_SEL_1 = 0, \
    parameter [39:0] RESET_MODE = "SYNC", parameter [32 * BYTE - 1:0] `ROWS) ( \
    input CLKA, CEA, RESETA, CLKB, CEB, OCE, RESETB, \
    input [2:0] BLKSELA, BLKSELB, input [13:0] ADA, ADB, \
    input [4 * BYTE - 1:0] DI, output [4 * BYTE - 1:0] DO); \
  wire [35:0] in = DI; \
  wire [35:0] out; \
  raspwire_block_ram #(BYTE, RESET_MODE == "ASYNC", BIT_WIDTH_0, 0, 0, \
      BIT_WIDTH_1, 0, READ_MODE, `CONTENTS) ram ( \
      CLKA, CEA && BLKSELA == BLK_SEL_0, 1'b1, 1'b0, RESETA, ADA, in, , \
      CLKB, CEB && BLKSELB == BLK_SEL_1, 1'b0, OCE, RESETB, ADB, 36'b0, out); \
  assign DO = out; \
endmodule

`define ONE_PORT(NAME, BYTE) \
module NAME #( \
    parameter BIT_WIDTH = 4 * BYTE, WRITE_MODE = 0, READ_MODE = 0, BLK_SEL = 0, \
    parameter [39:0] RESET_MODE = "SYNC", parameter [32 * BYTE - 1:0] `ROWS) ( \
    input CLK, CE, OCE, WRE, RESET, input [2:0] BLKSEL, input [13:0] AD, \
    input [4 * BYTE - 1:0] DI, output [4 * BYTE - 1:0] DO); \
  wire [35:0] in = DI; \
  wire [35:0] out; \
  raspwire_block_ram #(BYTE, RESET_MODE == "ASYNC", BIT_WIDTH, WRITE_MODE, READ_MODE, \
      BIT_WIDTH, 0, 0, `CONTENTS) ram ( \
      CLK, CE && BLKSEL == BLK_SEL, WRE, OCE, RESET, AD, in, out, \
      1'b0, 1'b0, 1'b0, 1'b0, 1'b0, 14'b0, 36'b0, ); \
  assign DO = out; \
endmodule

`define MULTIPLIER(NAME, BITS) \
module NAME ( \
    input CLK, CE, RESET, ASIGN, BSIGN, ASEL, BSEL, input [BITS - 1:0] A, B, SIA, SIB, \
    output [2 * BITS - 1:0] DOUT); \
  assign DOUT = $signed({ASIGN & A[BITS - 1], A}) * $signed({BSIGN & B[BITS - 1], B}); \
endmodule

`TWO_PORTS(DPB, 8)
`TWO_PORTS(DPX9B, 9)
`WRITE_AND_READ_PORTS(SDPB, 8)
`WRITE_AND_READ_PORTS(SDPX9B, 9)
`ONE_PORT(SP, 8)
`ONE_PORT(SPX9, 9)
`MULTIPLIER(MULT9X9, 9)
`MULTIPLIER(MULT18X18, 18)
`MULTIPLIER(MULT36X36, 36)

// Yosys has a model of this one, on which Icarus 11 crashes. It uses only mode 2, add or subtract.
module ALU #(parameter ALU_MODE = 2) (input I0, I1, I3, CIN, output SUM, COUT);
  wire differ = ALU_MODE == 2 ? I0 ^ I1 ^ !I3 : 1'bx;
  assign SUM = differ ^ CIN, COUT = differ ? CIN : I0;
endmodule
