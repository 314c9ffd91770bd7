// A small window, written out. It serves pools, and the shares of a layer that was cut into pieces.

$vector $total = $neutral;
$for_each_tap {
    $total = $combine($total, $value);
}
