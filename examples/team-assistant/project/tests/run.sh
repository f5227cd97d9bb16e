. ./src/price.sh

expect() {
	got=$(discounted "$1" "$2")
	[ "$got" = "$3" ] || { echo "FAIL: $2% off $1 is $3, got $got"; exit 1; }
}

expect 1000 10 900
expect 1000 0 1000
expect 250 100 0
echo "3 tests passed"
