// Plays the beats of in.hex into a core, with no gap or stall, and writes what comes out to out.hex.
module raspwire_batch(input clk, output reg done = 0);
  reg rst = 1, valid = 0, is_load = 0, last = 0;
  reg [`DATA_BITS - 1:0] data = 0;
  reg [`LANES - 1:0] keep = 0;
  wire takes_token, takes_parameter, result_valid, result_last;
  wire [`RESULT_BITS - 1:0] result;
  wire [`RESULT_LANES - 1:0] result_keep;
  wire [`USER_BITS - 1:0] user;

  `CORE core(
`ifdef HAS_KEEP
    .s_axis_tkeep(keep),
`endif
`ifdef HAS_RESULT_KEEP
    .m_axis_tkeep(result_keep),
`endif
`ifdef PARAMETER_BITS
    .c_axis_tdata(data[`PARAMETER_BITS - 1:0]), .c_axis_tlast(last),
    .c_axis_tvalid(valid && is_load), .c_axis_tready(takes_parameter),
`endif
    .clk(clk), .rst(rst),
    .s_axis_tdata(data[`TOKEN_BITS - 1:0]), .s_axis_tlast(last),
    .s_axis_tvalid(valid && !is_load), .s_axis_tready(takes_token),
    .m_axis_tdata(result), .m_axis_tlast(result_last), .m_axis_tuser(user),
    .m_axis_tvalid(result_valid), .m_axis_tready(1'b1));
`ifndef HAS_RESULT_KEEP
  assign result_keep = 1;
`endif

  wire is_taken = valid && (is_load ? takes_parameter : takes_token);
  integer beats_in, beats_out, fields, waited = 0;
  reg [`DATA_BITS - 1:0] next_data;
  reg [`LANES - 1:0] next_keep;
  reg next_is_load, next_last;

  initial begin
    beats_in = $fopen("in.hex", "r");
    beats_out = $fopen("out.hex", "w");
  end

  always @(posedge clk) begin
    rst <= 0;
    if (!rst && !done) begin
      if (!valid || is_taken) begin
        fields = $fscanf(beats_in, "%h %h %h %h\n", next_is_load, next_data, next_last, next_keep);
        {valid, is_load, data, last, keep} <=
          {fields == 4, next_is_load, next_data, next_last, next_keep};
      end
      if (result_valid !== 0)
        $fwrite(beats_out, "%h %h %h %h\n", result, result_last & result_valid, result_keep, user);
      waited <= is_taken === 1 ? 0 : waited + 1;
      if (waited == `PATIENCE) begin
        $fclose(beats_out);
        done <= 1;
      end
    end
  end
endmodule
