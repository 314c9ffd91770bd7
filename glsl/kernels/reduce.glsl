// One pass of a reduction. Result i of n along an axis takes elements i, i + n, i + 2n...
// Along the packed axis it takes whole texels, with the lanes past the last element made neutral.

$vector $total = $neutral;
// A loop for each axis.
$for_each_step {
    // A few at a time, so that the GPU waits for them together. Those past the end are neutral.
    $for_each_read {
        $total = $combine($total, $value);
    }
}
