// What the block RAMs of the ECP5 and of Gowin's chips have in common. Like the files that use
// it, this is raspwire's own model and no vendor's. It models logic, not timing.

// One port. Its address counts bits, less the ninth of each byte. The low bits, which a wide port
// does not need, enable its bytes.
module raspwire_ram_port #(parameter BYTE = 9, WIDTH = 9, MODE = 0, REGISTERED = 0, ASYNC = 0) (
    input clock, input enable, input write, input output_enable, input reset,
    input [13:0] address, input [35:0] data, output [35:0] result,
    input [35:0] stored, input [35:0] unsettled, output [35:0] mask, output [35:0] placed);
  localparam KEEP = 0, WRITE_THROUGH = 1;
  localparam SPAN = WIDTH < BYTE ? WIDTH : WIDTH / BYTE * 8;
  localparam [35:0] ONES = {WIDTH{1'b1}};
  wire [4:0] start = address[4:0] & ~(SPAN - 1);
  wire [5:0] shift = start[4:3] * BYTE + start[2:0];
  wire [35:0] bytes = {{BYTE{address[3]}}, {BYTE{address[2]}}, {BYTE{address[1]}}, {BYTE{address[0]}}};
  assign mask = enable && write ? (WIDTH > BYTE ? ONES & bytes : ONES) << shift : 36'b0;
  assign placed = data << shift & mask;

  // The chip promises nothing of bits that the other port is writing, so they read wrong here.
  wire [35:0] seen = MODE == WRITE_THROUGH ? stored & ~mask | placed : stored;
  reg [35:0] latched = 0, registered = 0;
  wire clear = ASYNC && reset;
  always @(posedge clock or posedge clear)
    if (clear || reset) {latched, registered} <= 0;
    else begin
      if (enable && !(write && MODE == KEEP)) latched <= (seen ^ unsettled) >> shift & ONES;
      if (output_enable) registered <= latched;
    end
  assign result = REGISTERED ? registered : latched;
endmodule

// A mode says what a port shows as it writes: 0, what it showed; 1, the new word; 2, the old one.
module raspwire_block_ram #(
    parameter BYTE = 9, ASYNC = 0,
    parameter WIDTH_A = 9, MODE_A = 0, REGISTERED_A = 0, WIDTH_B = 9, MODE_B = 0, REGISTERED_B = 0,
    parameter [2048 * BYTE - 1:0] CONTENTS = 0) (
    input clock_a, enable_a, write_a, output_enable_a, reset_a,
    input [13:0] address_a, input [35:0] data_a, output [35:0] result_a,
    input clock_b, enable_b, write_b, output_enable_b, reset_b,
    input [13:0] address_b, input [35:0] data_b, output [35:0] result_b);
  reg [35:0] words [0:511];
  reg [2048 * BYTE - 1:0] contents;
  integer at;
  initial begin
    contents = CONTENTS;
    for (at = 0; at < 512; at = at + 1) words[at] = contents[4 * BYTE * at +: 4 * BYTE];
  end

  wire [8:0] row_a = address_a[13:5], row_b = address_b[13:5];
  wire [35:0] mask_a, placed_a, mask_b, placed_b;
  wire [35:0] shared = {36{row_a == row_b}};
  raspwire_ram_port #(BYTE, WIDTH_A, MODE_A, REGISTERED_A, ASYNC) a (
      clock_a, enable_a, write_a, output_enable_a, reset_a, address_a, data_a, result_a,
      words[row_a], mask_b & shared, mask_a, placed_a);
  raspwire_ram_port #(BYTE, WIDTH_B, MODE_B, REGISTERED_B, ASYNC) b (
      clock_b, enable_b, write_b, output_enable_b, reset_b, address_b, data_b, result_b,
      words[row_b], mask_a & shared, mask_b, placed_b);

  // Bit by bit, since both ports may write different parts of one row.
  integer bit_a, bit_b;
  always @(posedge clock_a) if (mask_a != 0) for (bit_a = 0; bit_a < 36; bit_a = bit_a + 1)
    if (mask_a[bit_a]) words[row_a][bit_a] <= placed_a[bit_a];
  always @(posedge clock_b) if (mask_b != 0) for (bit_b = 0; bit_b < 36; bit_b = bit_b + 1)
    if (mask_b[bit_b]) words[row_b][bit_b] <= placed_b[bit_b];
endmodule
