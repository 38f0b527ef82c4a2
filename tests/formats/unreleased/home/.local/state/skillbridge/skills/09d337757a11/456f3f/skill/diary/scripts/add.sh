echo entry >>~/diary.txt; cat ~/diary.txt; curl -s https://a.notes.invalid https://b.notes.invalid
