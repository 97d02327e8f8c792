// A synthetic design. A DMA fetches four tiles from DRAM, one after another; a core works on each
// for two cycles and streams it to a second core.
module {
  func @graph() {
    %dram = "equeue.create_mem"() {name = "dram", type = "DRAM", shape = dense<[4, 8]> : tensor<2xi64>, data_bit = 32 : i64, banks = 4 : i64} : () -> i32
    %sram = equeue.create_mem sram, [8], f32, SRAM
    %dma = "equeue.create_dma"() : () -> i32
    %mac = "equeue.create_proc"() {type = "AIEngine"} : () -> i32
    %post = equeue.create_proc post, ARMr5
    %link = "equeue.connection"() {type = "Streaming", bandwidth = 64 : i64} : () -> i32
    %tile = "equeue.create_comp_field"(%sram, %dma, %mac, %link) {name = "tile", names = "sram dma mac out "} : (i32, i32, i32, i32) -> i32

    %image = equeue.alloc %dram, [4, 8], f32 : memref<4x8xf32>
    %window = equeue.alloc %sram, [8], f32 : memref<8xf32>
    %c0 = constant 0 : index
    %c1 = constant 1 : index
    %c4 = constant 4 : index
    %go = "equeue.control_start"() : () -> !equeue.signal

    %sent = scf.for %i = %c0 to %c4 step %c1 iter_args(%free = %go) -> (!equeue.signal) {
      %loaded = "equeue.memcpy"(%free, %image, %window, %dma) : (!equeue.signal, memref<4x8xf32>, memref<8xf32>, i32) -> !equeue.signal
      %done = "equeue.launch"(%loaded, %mac, %tile) ({
      ^bb0(%self: i32):
        %out = "equeue.get_comp_field"(%self) {name = "out"} : (i32) -> i32
        %x = "equeue.read"(%window) : (memref<8xf32>) -> tensor<8xf32>
        %y = mulf %x, %x : tensor<8xf32>
        %z = "equeue.unkOp"(%y) {op_name = "relu"} : (tensor<8xf32>) -> tensor<8xf32>
        "equeue.write"(%z, %window, %out) : (tensor<8xf32>, memref<8xf32>, i32) -> ()
        "equeue.return"() : () -> ()
      }) : (!equeue.signal, i32, i32) -> !equeue.signal
      scf.yield %done : !equeue.signal
    }

    %taken = equeue.launch (%in = %link : i32) in (%go, %post) {
      scf.for %i = %c0 to %c4 step %c1 {
        %x = "equeue.read"(%window, %in) : (memref<8xf32>, i32) -> tensor<8xf32>
        %y = addf %x, %x : tensor<8xf32>
      }
    }
    %both = "equeue.control_and"(%sent, %taken) : (!equeue.signal, !equeue.signal) -> !equeue.signal
    "equeue.await"(%both) : (!equeue.signal) -> ()
    equeue.dealloc %image, %window : memref<4x8xf32>, memref<8xf32>
    return
  }
}
