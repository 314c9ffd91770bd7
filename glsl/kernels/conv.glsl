// A convolution or a dense layer. One fragment keeps a running sum for each texel of its block.
//
// A line that starts with a hole and ends in a brace is a loop, or is written out once for each item: the kernel is
// fast only with every sum in a register, and drivers cannot be relied on to unroll that far.

$for_each_sum {
    vec4 $sum = vec4(0);
}
// A loop over the input channels, four at a time. With literal weights it is written out.
$for_each_slice {
    // The rows and columns of the window are loops too, where the text would otherwise be long.
    $for_each_part_of_the_window {
        // Each input texel is fetched once, and serves every pixel of the block whose window holds it.
        $for_each_tap {
            // What one input channel gives to four output channels: from a texture, a uniform block or the text.
            $for_each_weight {
                $for_each_pixel {
                    $sum += $weight * $input;
                }
            }
        }
    }
}
