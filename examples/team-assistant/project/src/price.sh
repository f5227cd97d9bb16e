# discounted CENTS PERCENT prints the price after a discount.
discounted() {
	echo $(($1 * $2 / 100))
}
