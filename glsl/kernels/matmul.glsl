// The product of two tensors. One fragment computes a few rows by a few slices of four columns.

$for_each_sum {
    vec4 $sum = vec4(0);
}
// A loop along the inner axis, four elements at a time, and then over the few that are left.
$for_each_run {
    // Each fetch of the right operand is shared by the rows, and each of the left by the slices.
    $for_each_product {
        $sum += $right * $left;
    }
}
