// A synthetic convolution, as `accelctl lower` takes it: two 3x3 filters over an 8x8 image with
// three channels. The loops are the output's y and x, the filter, the filter's y and x, and the
// channel.
#image = affine_map<(y, x, f, i, j, c) -> (y + i, x + j, c)>
#filters = affine_map<(y, x, f, i, j, c) -> (i, j, c, f)>
#result = affine_map<(y, x, f, i, j, c) -> (y, x, f)>

func @graph() {
  %sram = equeue.create_mem sram, [512], f32, SRAM
  %core = equeue.create_proc controller, ARMr5
  %image = equeue.alloc %sram, [8, 8, 3], f32
  %filters = equeue.alloc %sram, [3, 3, 3, 2], f32
  %result = equeue.alloc %sram, [6, 6, 2], f32
  %go = "equeue.control_start"() : () -> !equeue.signal
  %done = equeue.launch in (%go, %core) {
    linalg.generic {args_in = 2, args_out = 1, indexing_maps = [#image, #filters, #result]}
        %image, %filters, %result {
    ^bb0(%pixel: f32, %weight: f32, %so_far: f32):
      %sum = "equeue.unkOp"(%so_far, %pixel, %weight) {op_name = "mac"} : (f32, f32, f32) -> f32
      linalg.yield %sum : f32
    } : memref<8x8x3xf32>, memref<3x3x3x2xf32>, memref<6x6x2xf32>
  }
  return
}
