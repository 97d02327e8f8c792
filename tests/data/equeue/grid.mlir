// A synthetic design. Each core of a 2x3 grid gets a word. Then, five times, all add at once and
// pass their word to the right; the last column writes beyond the grid.
#right = affine_map<(d0)[s0] -> (d0 + s0)>
#trips = affine_map<(d0) -> (d0 * 9, (d0 + 8) ceildiv 2)>

func @graph(%input: memref<2x3xf32>) {
  %core = equeue.create_proc AIEngine
  %registers = equeue.create_mem [4], f32, RegisterFile
  %pe = "equeue.create_comp_field"(%core, %registers) {names = "proc mem"} : (i32, i32) -> i32
  %pes = splat %pe : vector<2x3xi32>
  %c1 = constant 1 : index
  %go = "equeue.control_start"() : () -> !equeue.signal
  %flat = linalg.reshape %input [affine_map<(i, j) -> (i, j)>] : memref<2x3xf32> into memref<6xf32>
  %view = subview %flat[0] [6] [%c1] : memref<6xf32> to memref<6xf32>

  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 3 {
      %one = extract_element %pes[%i, %j] : vector<2x3xi32>
      %mem = "equeue.get_comp_field"(%one) {name = "mem"} : (i32) -> i32
      %word = "equeue.alloc"(%mem) {data = "f32", shape = dense<1> : tensor<1xi64>} : (i32) -> memref<1xf32>
      "equeue.add_comp_field"(%one, %word) {names = "word"} : (i32, memref<1xf32>) -> ()
      %x = affine.load %view[%i * 3 + %j] : memref<6xf32>
      affine.store %x, %word[0] : memref<1xf32>
    }
  }
  affine.for %t = 0 to min #trips(%c1) {
    affine.parallel (%i, %j) = (0, 0) to (2, 3) {
      %k = affine.apply #right(%j)[%c1]
      %here = extract_element %pes[%i, %j] : vector<2x3xi32>
      %there = extract_element %pes[%i, %k] : vector<2x3xi32>
      %proc = "equeue.get_comp_field"(%here) {name = "proc"} : (i32) -> i32
      %from = "equeue.get_comp_field"(%here) {name = "word"} : (i32) -> memref<1xf32>
      %to = "equeue.get_comp_field"(%there) {name = "word"} : (i32) -> memref<1xf32>
      %done = equeue.launch in (%go, %proc) {
        %x = "equeue.read"(%from) : (memref<1xf32>) -> f32
        %y = addf %x, %x : f32
        "equeue.write"(%y, %to) : (f32, memref<1xf32>) -> ()
      }
    }
  }
  return
}
