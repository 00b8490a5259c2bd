package main

func Example() {
	main()
	// Output:
	// SAW [Task t1-1 (general): done]
	// The 9:15. | [Task t1-2 (general): done]
	// The one by the station.
}
